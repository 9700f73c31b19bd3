"""What every workflow script does around its work: keep a log, show progress, explain a failure."""

import gc
import logging
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from tqdm import tqdm

from lesionprobe.base.allocator import keep_freed_memory
from lesionprobe.base.errors import stop_on_mistake

T = TypeVar("T")
log = logging.getLogger("lesionprobe")
RUN_CACHE = Path(".snakemake/lesionprobe-cache")
_MISTAKE = "lesionprobe: "
_JOB: list[str] = []  # the name of the job that this process runs, if it runs one


@contextmanager
def job(log_path: str) -> Iterator[None]:
    """Send messages to the rule's log, and end on a mistake or a full disk with no traceback."""
    gc.freeze()  # Walking the objects of torch and the like again, as at exit, costs every job a second.
    keep_freed_memory()
    handler = logging.FileHandler(log_path, "w", "utf-8", errors="backslashreplace")
    logging.basicConfig(handlers=[handler], format="%(asctime)s %(message)s", force=True)
    logging.captureWarnings(True)
    logging.raiseExceptions = False  # On a full disk, each line would print a traceback.
    log.setLevel(logging.INFO)
    _JOB.append(Path(log_path).with_suffix("").as_posix().rpartition("logs/")[2])
    try:
        with stop_on_mistake():
            yield
    except SystemExit as stop:
        log.error("stopped\n%s", stop)
        raise
    except Exception:
        log.exception("failed")
        raise
    log.info("done")


def in_job() -> bool:
    return bool(_JOB)


def run_cache() -> Path | None:
    """A folder that the jobs of one run share until it ends. Outside a job there is none."""
    return RUN_CACHE if _JOB and RUN_CACHE.is_dir() else None


def mistakes_since(logs: str | Path, seconds: float) -> list[str]:
    """Each distinct mistake that ended a job, from the logs written after that time of the epoch."""
    recent = (path for path in sorted(Path(logs).rglob("*.log")) if path.stat().st_mtime >= seconds)
    endings = (path.read_text("utf-8", "replace").partition(f"\n{_MISTAKE}")[2].strip() for path in recent)
    return [_MISTAKE + ending for ending in dict.fromkeys(endings) if ending]


def progress(items: Iterable[T], description: str, total: int | None = None) -> Iterable[T]:
    """A bar after a few seconds. Jobs share a terminal, so there it is a new line now and then."""
    if sys.stderr.isatty() and not _JOB:
        return tqdm(items, description, total, leave=None, delay=3)
    line = "{desc}: {n_fmt} of {total_fmt}, about {remaining} left\n"
    name = ": ".join([*_JOB, description])
    return tqdm(items, name, total, delay=10, mininterval=10, miniters=1, position=0, bar_format=line)
