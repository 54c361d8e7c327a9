"""How mistakes reach the user."""

from collections.abc import Iterable


class InputError(ValueError):
    """Bad data or settings. The command line prints its message alone, with no traceback."""


def some(names: Iterable[object], most: int = 6) -> str:
    """The first few of a list, for a message."""
    listed = [str(name) for name in names]
    return ", ".join(listed[:most]) + (f" and {len(listed) - most} more" if len(listed) > most else "")


def one_line(error: BaseException) -> str:
    """A failure's cause, for a user."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    text = " ".join(str(error).split())
    return text if isinstance(error, InputError) else f"{type(error).__name__}: {text}"
