"""Where a job's processor time goes. The last line of its log says so."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

FORWARD, SEARCH, TRAINING = "forward passes", "searches", "training"
_SPENT = dict.fromkeys((FORWARD, SEARCH, TRAINING), 0.0)


@contextmanager
def stopwatch(work: str) -> Iterator[None]:
    """Adds the processor time of all threads to one kind of `work`. Two stopwatches must not nest.

    In a worker it adds that thread's own time, since the others count for themselves.
    """
    clock = time.process_time if threading.current_thread() is threading.main_thread() else time.thread_time
    start = clock()
    try:
        yield
    finally:
        _SPENT[work] += clock() - start


def seconds_spent(started: float) -> str:
    """`started` is the processor time that the process had used when its own work began."""
    other = max(time.process_time() - started - sum(_SPENT.values()), 0)
    parts = {"starting": started, **_SPENT, "other": other}
    return ", ".join(f"{work} {seconds:.1f}" for work, seconds in parts.items())
