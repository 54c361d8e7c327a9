"""How mistakes reach the user."""


class InputError(ValueError):
    """Bad data or settings. The command line prints its message alone, with no traceback."""


def one_line(error: BaseException) -> str:
    """A failure's cause, for a user."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    text = " ".join(str(error).split())
    return text if isinstance(error, InputError) else f"{type(error).__name__}: {text}"
