"""What every workflow script does around its work: keep a log, show progress, explain a failure."""

import gc
import logging
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from tqdm import tqdm

from lesionprobe.base.allocator import keep_freed_memory
from lesionprobe.base.disk_room import lack_of_room
from lesionprobe.base.errors import InputError, stop_on_mistake
from lesionprobe.base.heartbeat import Heartbeat
from lesionprobe.base.job_log import logging_to
from lesionprobe.base.stopwatch import seconds_spent

T = TypeVar("T")
log = logging.getLogger("lesionprobe")
_MISTAKE = "lesionprobe: "
_RUNNING: list[Heartbeat] = []


@contextmanager
def job(log_path: str) -> Iterator[None]:
    """Send messages to the rule's log, and end on a mistake or a full disk with no traceback."""
    gc.freeze()  # Walking the objects of torch and the like again, as at exit, costs every job a second.
    keep_freed_memory()
    results, started = str(log_path).rpartition("logs/")[0], time.process_time()
    with stop_on_mistake(), logging_to(Path(log_path), log):
        try:
            with _showing_progress(Path(log_path)):
                yield
        except Exception as error:
            if cause := lack_of_room(error, results) or (isinstance(error, InputError) and error):
                log.error("stopped\n%s%s", _MISTAKE, cause)
                sys.exit(f"{_MISTAKE}{cause}")
            log.exception("failed")
            raise
        log.info("done; processor seconds: %s", seconds_spent(started))


@contextmanager
def _showing_progress(log_path: Path) -> Iterator[None]:
    name = log_path.with_suffix("").as_posix().rpartition("logs/")[2]

    def tell(line: str) -> None:
        log.info("%s", line)
        sys.stderr.write(f"{name}: {line}\n")

    _RUNNING.append(Heartbeat())
    try:
        with _RUNNING[-1].telling(tell):
            yield
    finally:
        _RUNNING.pop()


def in_job() -> bool:
    return bool(_RUNNING)


def mistakes_since(logs: str | Path, seconds: float) -> list[str]:
    """Each distinct mistake that ended a job, from the logs written after that time of the epoch."""
    recent = (path for path in sorted(Path(logs).rglob("*.log")) if path.stat().st_mtime >= seconds)
    endings = (path.read_text("utf-8", "replace").partition(f"\n{_MISTAKE}")[2].strip() for path in recent)
    return [_MISTAKE + ending for ending in dict.fromkeys(endings) if ending]


def progress(items: Iterable[T], description: str, total: int | None = None) -> Iterable[T]:
    """In a job, the loop joins its lines of progress. Elsewhere a bar appears after a few seconds."""
    if _RUNNING:
        return _RUNNING[-1].count(items, description, total)
    return tqdm(
        items, description, total, leave=None, delay=3, mininterval=0.5 if sys.stderr.isatty() else 30
    )
