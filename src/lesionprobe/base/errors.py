"""The errors that a user can cure: a mistake in their input, and a lack of room on the disk."""

import errno
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_NO_ROOM = {
    errno.ENOSPC: "the disk is full. Free some space",
    errno.EDQUOT: "your disk quota is used up. Free some space",
    errno.EFBIG: "a file would pass the limit on its size. Raise the limit (`ulimit -f`)",
}


class InputError(ValueError):
    """Bad config, data or stored result. The message names the cause and, where known, the cure."""


def lack_of_room(error: BaseException | None, then: str = ", and run the same command again") -> str:
    """A sentence on the lack of room behind an error, however it was wrapped, or ""."""
    while error:
        quoted = re.search(r"\(os error (\d+)\)", str(error))  # by the libraries that are written in Rust
        if cause := _NO_ROOM.get(int(quoted[1]) if quoted else getattr(error, "errno", 0)):
            place = getattr(error, "filename", None) or "the disk"
            return f"Cannot write to {place}: {cause}{then}."
        error = error.__cause__ or error.__context__
    return ""


@contextmanager
def stop_on_mistake() -> Iterator[None]:
    """End the program on a user's mistake or a full disk, with its message and no traceback."""
    try:
        yield
    except Exception as error:
        if cause := lack_of_room(error) or (isinstance(error, InputError) and error):
            sys.exit(f"lesionprobe: {cause}")
        raise
