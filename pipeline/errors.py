"""The one exception that marks a user's mistake."""


class InputError(ValueError):
    """Bad data or settings. The command line prints its message alone, with no traceback."""
