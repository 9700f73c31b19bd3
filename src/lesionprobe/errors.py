"""The one error that a user can cure."""


class InputError(ValueError):
    """Bad config, data or stored result. The message names the cause and, where known, the cure."""
