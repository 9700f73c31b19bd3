"""The one error that a user can cure."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from lesionprobe.base.disk_room import lack_of_room


class InputError(ValueError):
    """Bad config, data or stored result. The message names the cause and, where known, the cure."""


@contextmanager
def stop_on_mistake() -> Iterator[None]:
    """End the program on a user's mistake or a full disk, with its message and no traceback."""
    try:
        yield
    except Exception as error:
        if cause := lack_of_room(error) or (isinstance(error, InputError) and error):
            sys.exit(f"lesionprobe: {cause}")
        raise
