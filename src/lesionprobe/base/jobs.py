"""What every workflow script does around its work: keep a log, show progress, explain a failure."""

import gc
import logging
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from tqdm import tqdm

from lesionprobe.base.errors import InputError
from lesionprobe.base.heartbeat import Heartbeat

T = TypeVar("T")
log = logging.getLogger("lesionprobe")
_MISTAKE = "lesionprobe: "
_RUNNING: list[Heartbeat] = []


@contextmanager
def job(log_path: str) -> Iterator[None]:
    """Send messages to the rule's log, and end on a user's mistake with its message and no traceback."""
    gc.freeze()  # Walking the objects of torch and the like again, as at exit, costs every job a second.
    logging.basicConfig(filename=log_path, filemode="w", encoding="utf-8", format="%(asctime)s %(message)s")
    logging.captureWarnings(True)
    log.setLevel(logging.INFO)
    try:
        with _showing_progress(Path(log_path)):
            yield
    except InputError as error:
        log.error("stopped\n%s%s", _MISTAKE, error)
        sys.exit(f"{_MISTAKE}{error}")
    except Exception:
        log.exception("failed")
        raise
    log.info("done")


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
    endings = (path.read_text(encoding="utf-8").partition(f"\n{_MISTAKE}")[2].strip() for path in recent)
    return [_MISTAKE + ending for ending in dict.fromkeys(endings) if ending]


def progress(items: Iterable[T], description: str, total: int | None = None) -> Iterable[T]:
    """In a job, the loop joins its lines of progress. Elsewhere a bar appears after a few seconds."""
    if _RUNNING:
        return _RUNNING[-1].count(items, description, total)
    return tqdm(
        items, description, total, leave=None, delay=3, mininterval=0.5 if sys.stderr.isatty() else 30
    )
