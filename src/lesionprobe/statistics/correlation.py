"""Rank correlations along the last axis, and their intervals when the ranked values are estimates."""

from typing import NamedTuple, Self

import numpy as np
from scipy.stats import rankdata

from lesionprobe.statistics.intervals import ROUNDING, TAIL, Estimate, critical_t, deviations


class Order(NamedTuple):
    """`values` (blocks,), and `sure` (blocks, blocks): 1 where the row's is surely above the column's, −1
    where it is surely below, 0 where the cohort cannot tell, and NaN where it is too small to try.
    """

    values: np.ndarray
    sure: np.ndarray

    @classmethod
    def exact(cls, values: np.ndarray) -> Self:
        """Of values without error, such as the blocks' numbers."""
        return cls(values, np.sign(values[:, None] - values))

    @classmethod
    def estimated(cls, table: np.ndarray, sizes: np.ndarray) -> Self:
        """From a jackknife table (1 + patients, blocks).

        An order is right if every pair of neighbours is, so each pair is tested at the level corrected for
        the number of neighbours.
        """
        count = table.shape[1]
        if np.count_nonzero(sizes) < 2:
            return cls(table[0], np.full((count, count), np.nan))
        gaps = table[:, :, None] - table[:, None]
        reach = critical_t(sizes, TAIL / max(count - 1, 1)) * np.linalg.norm(deviations(gaps[1:]), axis=0)
        return cls(table[0], np.sign(gaps[0]) * np.heaviside(np.abs(gaps[0]) - reach - ROUNDING, 0))


def spearman(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """NaN where either is constant or holds a NaN."""
    ranks = [rankdata(values, axis=-1) - (values.shape[-1] + 1) / 2 for values in (first, second)]
    with np.errstate(invalid="ignore"):
        spread = np.sqrt(np.square(ranks[0]).sum(axis=-1) * np.square(ranks[1]).sum(axis=-1))
        return (ranks[0] * ranks[1]).sum(axis=-1) / spread


def partial_spearman(first: np.ndarray, second: np.ndarray, given: np.ndarray) -> np.ndarray:
    """What is left once `given` is accounted for. NaN where either just follows `given`."""
    return _partial(spearman(first, second), spearman(first, given), spearman(second, given))


def rank_correlation(first: Order, second: Order) -> Estimate:
    """Spearman's ρ between the population's two curves.

    Noise shuffles blocks that lie close, which pulls ρ toward 0 in the cohort and again in each resample, so
    a bootstrap misses. Here only pairs of blocks that are surely in opposite orders lower the upper limit
    from 1, and only pairs that are surely in the same order raise the lower limit from −1.

    >>> rank_correlation(Order.exact(np.array([1, 2, 3])), Order.exact(np.array([1, 3, 2])))
    Estimate(value=0.5, low=0.5, high=0.5)
    """
    value, count = float(spearman(first.values, second.values)), len(first.values)
    agreement = first.sure * second.sure
    if np.isnan(value) or np.isnan(agreement).any():
        return Estimate(value)
    # A block's two ranks differ by the blocks that it passes, less those that pass it.
    same, opposite = (
        float(6 * np.square((first.sure * (agreement == sign)).sum(axis=1)).sum() / (count**3 - count))
        for sign in (1, -1)
    )
    return Estimate(value, min(same - 1, value), max(1 - opposite, value))


def partial_rank_correlation(first: Order, second: Order, given: Order) -> Estimate:
    """`partial_spearman`, with its range over the intervals of the three correlations that it is made of."""
    parts = [rank_correlation(*pair) for pair in ((first, second), (first, given), (second, given))]
    value = float(_partial(*(np.array(part.value) for part in parts)))
    if np.isnan(value) or np.isnan(parts).any():
        return Estimate(value)
    grid = np.meshgrid(*(np.r_[np.linspace(low, high, 21), own] for own, low, high in parts), sparse=True)
    possible = _partial(*grid)
    return Estimate(value, float(np.nanmin(possible)), float(np.nanmax(possible)))


def _partial(between: np.ndarray, of_first: np.ndarray, of_second: np.ndarray) -> np.ndarray:
    left = (1 - of_first**2) * (1 - of_second**2)
    return np.clip((between - of_first * of_second) / np.sqrt(np.where(left > 1e-12, left, np.nan)), -1, 1)
