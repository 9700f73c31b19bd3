"""Tell a full disk, a quota or a limit on a file's size from other errors, and leave no file half written."""

import errno
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_CAUSES = {
    errno.ENOSPC: "the disk is full. Free some space",
    errno.EDQUOT: "your disk quota is used up. Free some space",
    # Python ignores SIGXFSZ, so the write that would raise that signal gives this error.
    errno.EFBIG: "a file would pass the limit on its size. Raise the limit (`ulimit -f`)",
}
# How the libraries in Rust and C++ quote the system's error, in an exception of their own.
_QUOTED = re.compile(r"\(os error (\d+)\)|\[errno (\d+)\]", re.I)


class NoRoomError(OSError):
    """No InputError, so that nothing records it as a fault of the series at hand."""

    def __str__(self) -> str:
        return f"Cannot write to {self.filename}: {_CAUSES[self.errno or 0]}, and run the same command again."


def lack_of_room(error: BaseException | None, place: str | Path = ".") -> NoRoomError | None:
    """The lack of room behind an error, however it was wrapped. `place` is named if the error names none."""
    found, seen = None, set()
    while error and id(error) not in seen:
        if isinstance(error, NoRoomError):
            return error
        seen.add(id(error))
        quoted = _QUOTED.search(str(error))
        number = getattr(error, "errno", None) or (quoted and int(quoted[1] or quoted[2]))
        if isinstance(number, int) and number in _CAUSES:
            named = getattr(error, "filename", None)
            found = no_room(number, named if isinstance(named, str | Path) else place)
        error = error.__cause__ or error.__context__
    return found


def no_room(number: int, place: str | Path) -> NoRoomError:
    return NoRoomError(number, os.strerror(number), str(Path(place).absolute()))


def check_room(folder: str | Path, size: int = 4096) -> None:
    """Raises NoRoomError if `folder` cannot take a file of `size` bytes. For writers that give no cause."""
    try:
        with tempfile.TemporaryFile(dir=folder) as file:
            for start in range(0, size, 1 << 20):
                file.write(os.urandom(min(size - start, 1 << 20)))  # Zeros might take no room.
            file.flush()
            os.fsync(file.fileno())  # A network's file system may report a quota only now.
    except OSError as error:
        if error.errno in _CAUSES:
            raise no_room(error.errno, folder) from error


@contextmanager
def writing(*paths: str | Path) -> Iterator[None]:
    """If the block runs out of room, remove those of `paths` that it has changed, and raise NoRoomError."""
    before = {Path(path): _state(Path(path)) for path in paths}

    def changed() -> list[Path]:
        return [path for path, state in before.items() if _state(path) not in (None, state)]

    try:
        try:
            yield
        finally:
            _check_uncut(changed())
    except Exception as error:
        lack = lack_of_room(error, os.path.commonpath([path.absolute() for path in before] or [Path()]))
        if not lack:
            raise
        for path in changed():
            with suppress(OSError):
                shutil.rmtree(path) if path.is_dir() else path.unlink()
        if lack is error:
            raise
        raise lack from error


def _state(path: Path) -> tuple[int, ...] | None:
    if not (path.is_file() or path.is_dir()):
        return None
    status = path.stat()
    return status.st_ino, status.st_ctime_ns, status.st_size


def _check_uncut(paths: Iterable[Path]) -> None:
    """SimpleITK's NIfTI and Pillow's TIFF stop at the limit on a file's size, and report success."""
    if os.name != "posix":
        return
    import resource

    limit = resource.getrlimit(resource.RLIMIT_FSIZE)[0]
    for path in paths if limit != resource.RLIM_INFINITY else []:
        for file in path.rglob("*") if path.is_dir() else [path]:
            if file.is_file() and file.stat().st_size == limit:
                raise no_room(errno.EFBIG, file)
