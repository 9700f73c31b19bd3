"""The log file of a job."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from lesionprobe.base.disk_room import NoRoomError, lack_of_room


class _Handler(logging.StreamHandler):
    """Keeps a lack of room for later, where logging would print a traceback for every line."""

    lack: NoRoomError | None = None

    def handleError(self, record: logging.LogRecord) -> None:
        if lack := lack_of_room(sys.exception(), self.stream.name):
            self.lack = lack
        else:
            super().handleError(record)


@contextmanager
def logging_to(path: Path, own: logging.Logger) -> Iterator[None]:
    """Send all of our `own` messages to a file, and other libraries' warnings."""
    file = path.open("w", encoding="utf-8", errors="backslashreplace")
    handler = _Handler(file)
    # Forced, since a library may have set up logging on import, as idc-index does.
    logging.basicConfig(
        handlers=[handler], format="%(asctime)s %(message)s", level=logging.WARNING, force=True
    )
    logging.captureWarnings(True)
    # Not by way of the root logger, which a user's module may set up afresh when the job imports it.
    own.addHandler(handler)
    own.setLevel(logging.INFO)
    own.propagate = False
    try:
        yield
    finally:
        own.propagate = True
        for logger in (own, logging.root):
            logger.removeHandler(handler)
        with suppress(OSError):  # The handler has met the same error.
            file.close()
    if handler.lack:
        sys.stderr.write(f"The job is done, but its log {path} is cut short: {handler.lack.strerror}.\n")
