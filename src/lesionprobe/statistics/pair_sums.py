"""Sums over the pairs of a positive and a negative patch, by their patients."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import isqrt

import numpy as np
from scipy import sparse

from lesionprobe.base.spans import spans

_CELLS_AT_ONCE = 1 << 23


@dataclass(frozen=True)
class PairSums:
    """`owners` (positives,) and `rivals` (negatives,) are patients' codes, below `count`.

    Each of `steps` gives a place among the positives and an amount, for every negative. From that place on,
    the negative's pairs weigh that much more.
    """

    owners: np.ndarray
    rivals: np.ndarray
    steps: Sequence[tuple[np.ndarray, np.ndarray | float]]
    count: int

    def weighted(self, weights: np.ndarray) -> np.ndarray:
        """The sum (resamples,), with each pair times its two patients' `weights` (resamples, patients)."""
        out = weights == 0
        if not ((out | (weights == 1)).all() and (out.sum(axis=1) <= 1).all()):
            return ((weights @ self._table) * weights).sum(axis=1)
        # A jackknife needs only the table's margins, whose cost does not grow with the number of patients.
        total = self._rows.sum()
        return total - out @ self._shares if out.any() else np.full(len(weights), total)

    @cached_property
    def within(self) -> np.ndarray:
        """(patients,): the sum over each patient's own pairs."""
        length = np.int64(len(self.owners) + 1)  # The codes may be of a narrower type.
        keys, starts = np.sort(self.owners * length + np.arange(length - 1)), self.rivals * length
        ends = np.bincount(self.owners, minlength=self.count).cumsum()[self.rivals]
        later = sum(amount * (ends - keys.searchsorted(starts + place)) for place, amount in self.steps)
        return np.bincount(self.rivals, later, self.count)

    @cached_property
    def _rows(self) -> np.ndarray:
        changes = np.zeros(len(self.owners) + 1)
        for place, amount in self.steps:
            changes += np.bincount(place, np.broadcast_to(amount, place.shape), len(changes))
        return np.bincount(self.owners, changes.cumsum()[:-1], self.count)

    @cached_property
    def _shares(self) -> np.ndarray:
        """(patients,): the sum over the pairs that each patient has a part in."""
        later = sum(amount * (len(self.owners) - place) for place, amount in self.steps)
        return self._rows + np.bincount(self.rivals, later, self.count) - self.within

    @cached_property
    def _table(self) -> np.ndarray:
        """(patients, patients): by the positive's patient (row) and the negative's (column)."""
        length, sums = len(self.owners) + 1, np.zeros((self.count, self.count))
        owners = sparse.csr_array(
            (np.ones(length - 1), (self.owners, np.arange(length - 1))), (self.count, length)
        )
        places = np.concatenate([place for place, _ in self.steps])
        amounts = np.concatenate([np.broadcast_to(amount, place.shape) for place, amount in self.steps])
        columns = np.tile(self.rivals, len(self.steps))
        for span in spans(self.count, max(_CELLS_AT_ONCE // length, 1)):
            width = span.stop - span.start
            here = slice(None) if width == self.count else (span.start <= columns) & (columns < span.stop)
            changes = np.bincount(
                places[here] * width + columns[here] - span.start, amounts[here], length * width
            )
            sums[:, span] = owners @ _accumulated(changes.reshape(length, width))
        return sums


def _accumulated(rows: np.ndarray) -> np.ndarray:
    """`rows.cumsum(axis=0)` in place, within runs and then across them. NumPy's takes ten times as long."""
    run = isqrt(len(rows))
    for place in range(1, run):
        rows[place::run] += rows[place - 1 : -1 : run]
    for start in range(run, len(rows), run):
        rows[start : start + run] += rows[start - 1]
    return rows
