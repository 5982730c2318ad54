"""The error that is the user's to mend."""


class InputError(ValueError):
    """Bad usage or input. The message names the cause, and is shown without a traceback."""
