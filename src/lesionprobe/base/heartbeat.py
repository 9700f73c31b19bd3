"""Lines that say how far a job is. Jobs share a terminal, where their bars would overwrite each other."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

from tqdm import tqdm

T = TypeVar("T")
FIRST_SECONDS, LONGEST_SECONDS = 5.0, 30.0  # The pause between two lines doubles from one to the other.


@dataclass(eq=False)
class _Step:
    description: str
    total: int | None
    started: float
    advanced: float
    done: int = 0

    def describe(self, now: float) -> str:
        if self.total is None:
            return f"{self.description}: {self.done}"
        count = f"{self.description}: {self.done} of {self.total}"
        if not self.done:
            return count
        each = (self.advanced - self.started) / self.done
        left = each * (self.total - self.done - 1) + max(each - (now - self.advanced), 0)
        return f"{count}, about {tqdm.format_interval(left)} left"


class Heartbeat:
    """Counts the items of nested loops. `clock` gives seconds."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock, self._started = clock, clock()
        self._steps: list[_Step] = []

    def count(self, items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
        now = self._clock()
        step = _Step(
            description, len(items) if total is None and isinstance(items, Sized) else total, now, now
        )
        self._steps.append(step)
        try:
            for item in items:
                yield item
                step.done, step.advanced = step.done + 1, self._clock()
        finally:
            self._steps.remove(step)

    def line(self) -> str:
        """The time so far, and each running loop from the outermost."""
        now = self._clock()
        steps = [step.describe(now) for step in self._steps.copy()]
        return "; ".join([f"{tqdm.format_interval(now - self._started)} so far", *steps])

    @contextmanager
    def telling(self, tell: Callable[[str], None]) -> Iterator[None]:
        """From a thread, so that lines also come while one long item is at work."""
        ended = threading.Event()

        def beat() -> None:
            pause = FIRST_SECONDS
            while not ended.wait(pause):
                tell(self.line())
                pause = min(2 * pause, LONGEST_SECONDS)

        thread = threading.Thread(target=beat, daemon=True)
        thread.start()
        try:
            yield
        finally:
            ended.set()
            thread.join()
