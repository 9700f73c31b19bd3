"""What the server does while a person works: read, encode, learn and propose, the most urgent first."""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

import torch

from lesionprobe.base.errors import InputError, lack_of_room
from lesionprobe.base.jobs import log
from lesionprobe.detection.refiner.protocol import Prompt, Refiner, proposals_of
from lesionprobe.detection.refiner.windows import Squares, Window
from lesionprobe.review.cohort import CHECKED, REFUSED, UNCHECKED, Cohort
from lesionprobe.review.encoded import Encoded
from lesionprobe.review.learner import Learner

_AHEAD = 3  # images at the head of the queue that are kept ready
_SCORED_AT_ONCE = 0.1  # seconds
_NICENESS = 4  # With much more, other programs on a shared machine would starve it.
_RETRY = 10  # seconds


class Background:
    """`step` does one small piece of work, and `run` is for a thread that does them all.

    Attributes:
        shown: the series that was last opened.
        changed: the series whose label the head has yet to take up.
        idle: whether nothing is left to do.
        problem: why the last step failed, or "".
        refit_seconds: of the last fit whose new order of the queue is complete.
    """

    def __init__(self, cohort: Cohort, refiner: Refiner | None) -> None:
        self._cohort, self._refiner, self.encoded = cohort, refiner, Encoded(cohort, refiner)
        self.learner = Learner(cohort, self.encoded)
        self.shown, self.idle, self.problem = "", False, ""
        self.changed: dict[str, None] = {}
        self.read: set[str] = set()
        self.refit_seconds = self._spent = 0.0
        self._warm: set[str] = set()
        self._outdated, self._rested = False, 0.0
        self._threads, self._requests, self._turn = torch.get_num_threads(), 0, threading.Condition()

    def queue(self) -> list[str]:
        """The unchecked series, the most doubtful first, and then those that have no confidence yet."""
        confidences = {} if self.learner.is_new() else self.learner.confidences()
        unchecked = [series for series, status in self._cohort.status.items() if status == UNCHECKED]
        return sorted(unchecked, key=lambda series: confidences.get(series, 2))

    def is_ready(self, series: str, age: int = 0) -> bool:
        """Whether it has a proposal from the present head or one of the `age` before, or can have none."""
        learner, proposal = self.learner, self.learner.proposals.get(series)
        return not (learner.head and series in self.encoded) or bool(
            proposal and proposal.fit >= max(learner.fit - age, 1)
        )

    @contextmanager
    def giving_way(self) -> Iterator[None]:
        """No step starts while a request is answered."""
        torch.set_num_threads(self._threads)  # A new thread would else take the one thread of a fit.
        with self._turn:
            self._requests += 1
        try:
            yield
        finally:
            with self._turn:
                self._requests, self.idle = self._requests - 1, False
                self._turn.notify()

    def run(self) -> None:
        if sys.platform == "linux":  # Elsewhere a thread has no priority of its own.
            os.nice(_NICENESS)
        while True:
            with self._turn:
                self._turn.wait_for(lambda: not self._requests)
                if not (work := self._next()):
                    self.idle = True
                    self._turn.wait()
                    continue
            try:
                work()
                self.problem = ""
            except Exception as error:  # Decisions can still be saved, so the page says it and goes on.
                self.problem = lack_of_room(error, "") or str(error) or type(error).__name__
                if not (lack_of_room(error) or isinstance(error, InputError)):
                    log.exception("The background work failed.")
                time.sleep(_RETRY)

    def step(self) -> bool:
        """False if there was nothing to do."""
        if work := self._next():
            work()
        return bool(work)

    def _next(self) -> Callable[[], object] | None:
        learner, status, queue = self.learner, self._cohort.status, self.queue()
        soon = list(dict.fromkeys([*filter(None, [self.shown]), *queue[:_AHEAD]]))
        for series in (one for one in soon if one not in self._warm):
            return partial(self._warm_up, series)
        labelled = (series for series in status if status[series] == CHECKED)
        for series in (one for one in (*soon, *list(self.changed), *labelled) if one not in self.read):
            return partial(self._read, series)
        if self.changed:
            return partial(self._take_up, next(iter(self.changed)))
        unread = [series for series in status if series not in self.read]
        # A quick reviewer must not keep it from ever encoding the rest.
        if self._outdated and (time.monotonic() > self._rested or not unread):
            return self._refit
        usable = [series for series in queue if series in self.encoded] if learner.head else []
        if unscored := [series for series in usable if learner.scored.get(series) != learner.fit]:
            return partial(self._score, unscored)
        for series in (one for one in queue[: _AHEAD + 1] if one != self.shown and not self.is_ready(one)):
            return partial(learner.propose, series)
        if unread:
            return partial(self._read, unread[0])
        for series in usable:  # Again whenever the examples have doubled.
            proposal = learner.proposals.get(series)
            if not proposal or max(2 * proposal.examples, 1) <= len(learner.examples):
                return partial(learner.propose, series)
        return None

    def _warm_up(self, series: str) -> None:
        """A box around a large lesion needs the refiner's slowest pass, which can be made beforehand."""
        self._warm.add(series)
        with suppress(InputError):  # `_read` reports it.
            image = self._cohort.image(series)
            if self._refiner and image.grid.shape[0] == 1:
                picture = Squares(image, self._cohort.scaling.limits(image)).picture(0, Window(0, 0, 1))
                proposals_of(self._refiner, picture, [Prompt(inside=((len(picture) / 2, len(picture) / 2),))])

    def _read(self, series: str) -> None:
        self._cohort.examine(series)
        if self._cohort.status[series] != REFUSED:
            self.learner.take_last_run(series)
            if self.learner.learns and self.encoded.model:
                with suppress(InputError):  # The detector refuses it, and a person can still outline it.
                    self.encoded.encode(series)
            if self._cohort.status[series] == CHECKED:
                self.changed[series] = None
        self.read.add(series)

    def _take_up(self, series: str) -> None:
        del self.changed[series]
        if self.learner.learns:
            self.learner.learn(series)
            self._outdated = True

    def _refit(self) -> None:
        start, self._outdated = time.monotonic(), False
        self.learner.refit()
        self._spent = time.monotonic() - start
        self._rested = time.monotonic() + 3 * max(self._spent, self.refit_seconds)

    def _score(self, unscored: list[str]) -> None:
        start, again = time.monotonic(), unscored[0] in self.learner.scored
        for series in unscored:
            self.learner.score(series)
            if time.monotonic() > start + _SCORED_AT_ONCE:
                break
        self._spent += again * (time.monotonic() - start)
        if again and series == unscored[-1]:
            self.refit_seconds = self._spent
