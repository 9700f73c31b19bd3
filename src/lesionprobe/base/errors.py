"""The one error that a user can cure."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """Bad config, data or stored result. The message names the cause and, where known, the cure."""


@contextmanager
def stop_on_mistake() -> Iterator[None]:
    """End the program on a user's mistake, with its message and no traceback."""
    try:
        yield
    except InputError as error:
        sys.exit(f"lesionprobe: {error}")
