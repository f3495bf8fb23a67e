"""Tables in files."""


class InputError(ValueError):
    """Something that the user can mend. The message names the cause, in one line."""
