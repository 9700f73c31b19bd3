"""Intervals for paired differences of shares, and for the largest of several shares or differences.

The largest of several estimates is too high, since noise helped to choose it. So a lower limit must hold for
all candidates at once, while an upper limit need hold only for the one that is truly largest. This is the
reasoning of Hsu's multiple comparisons with the best. A *table* holds shares under the weights of
`leave_one_out`: its first axis is (1 + patients,).
"""

import numpy as np
from scipy import special

from lesionprobe.statistics.intervals import (
    ROUNDING,
    TAIL,
    Estimate,
    Statistic,
    critical_t,
    deviations,
    effective_patients,
    leave_one_out,
    missed_share,
    share_limits,
)

# Two scorers that agree on every patient seen may differ on a rare one. So the variance of a difference is
# that of the cohort and of one more patient, on whom the two differ by this much.
_RARE_GAP = 0.1


def highest(table: np.ndarray, sizes: np.ndarray) -> Estimate:
    """The largest of the shares in `table` (1 + patients, candidates)."""
    value = float(table[0].max())
    if not _enough(table, sizes):
        return Estimate(value)
    spread = deviations(table[1:])
    errors = np.linalg.norm(spread, axis=0)
    tail = float(_shared_tail(spread[:, :, None], TAIL)[0])
    low = share_limits(table[0], critical_t(sizes, tail) * errors, sizes)[0]
    high = share_limits(table[0], critical_t(sizes) * errors, sizes)[1]
    return Estimate(value, float(low.max()), float(high.max()))


def difference(first: Statistic, second: Statistic, sizes: np.ndarray, level: float = 0.95) -> Estimate:
    """One share less another, on the same patients.

    >>> perfect = lambda weights: np.ones(len(weights))
    >>> [round(part, 2) for part in difference(perfect, perfect, np.ones(10))]
    [0.0, -0.31, 0.31]
    """
    weights = leave_one_out(len(sizes))
    return _max_min(first(weights)[:, None, None], second(weights)[:, None, None], sizes, (1 - level) / 2)


def largest_difference(first: np.ndarray, second: np.ndarray, sizes: np.ndarray) -> Estimate:
    """The largest of `first` less `second`, column by column. Both are tables (1 + patients, pairs)."""
    return _max_min(first[:, :, None], second[:, :, None], sizes, TAIL)


def difference_of_highest(first: np.ndarray, second: np.ndarray, sizes: np.ndarray) -> Estimate:
    """The largest share of one table (1 + patients, candidates) less the largest of another."""
    return _max_min(first[:, :, None], second[:, None, :], sizes, TAIL)


def unbeaten(table: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """(candidates,): whether no other share of `table` is shown to be larger, as none is in a tiny cohort.

    The one that is truly largest is unbeaten in at least 97.5% of cohorts.
    """
    count = table.shape[1]
    if count == 1 or not _enough(table, sizes):
        return np.ones(count, bool)
    others = np.nonzero(~np.eye(count, dtype=bool))[1].reshape(count, -1)
    return _limits(table[:, :, None], table[:, others], sizes, TAIL)[1].min(axis=1) >= 0


def _max_min(first: np.ndarray, second: np.ndarray, sizes: np.ndarray, tail: float) -> Estimate:
    """The largest over i of the least over j of the gaps `first` − `second`, (1 + patients, i, j).

    The lower limit holds if all gaps to the true j hold theirs, and the upper if all gaps of the true i do.
    """
    gaps = first - second
    value = float(gaps[0].min(axis=1).max())
    if not _enough(gaps, sizes):
        return Estimate(value)
    low, high = _limits(first, second, sizes, tail)
    return Estimate(value, max(float(low.max(axis=0).min()), -1.0), min(float(high.min(axis=1).max()), 1.0))


def _limits(first: np.ndarray, second: np.ndarray, sizes: np.ndarray, tail: float) -> tuple[np.ndarray, ...]:
    """Of each gap, (i, j). The lower limits of one j hold together, and so do the upper limits of one i."""
    gaps = first - second
    spread = deviations(gaps[1:])
    errors = np.linalg.norm(spread, axis=0)
    still = errors < ROUNDING
    same = still & (np.abs(gaps[0]) < ROUNDING) & (np.ptp(first, axis=0) > ROUNDING)  # A share and itself.
    errors = np.hypot(errors, _RARE_GAP / effective_patients(sizes))
    down = critical_t(sizes, _shared_tail(spread, tail)) * errors
    up = critical_t(sizes, _shared_tail(spread.swapaxes(1, 2), tail))[:, None] * errors
    # Without any variance, the patients that a cohort can miss may have any gap from −1 to 1.
    missed = missed_share(sizes, tail)
    low = gaps[0] - ~same * np.where(still, missed * (1 + gaps[0]), down)
    high = gaps[0] + ~same * np.where(still, missed * (1 - gaps[0]), up)
    return low, high


def _shared_tail(spread: np.ndarray, tail: float) -> np.ndarray:
    """(families,): the tail for each member, such that some member of a family errs with a chance of `tail`.

    `spread` (patients, members, families) is from `deviations`. Hunter's bound counts a member only where it
    errs and its most alike predecessor does not, so twelve similar blocks cost far less than Bonferroni's
    twelve. It needs no random draws.
    """
    _, members, families = spread.shape
    tails = np.full(families, tail)
    if members == 1:
        return tails
    units = (spread / np.maximum(np.linalg.norm(spread, axis=0), ROUNDING)).T
    earlier = np.tri(members, k=-1, dtype=bool)
    alike = np.where(earlier, units @ units.swapaxes(1, 2), -1).max(axis=2)[:, 1:]
    slopes = np.tan(np.arccos(np.clip(alike, -1, 1)) / 2)
    for _ in range(4):  # The effective number of members hardly depends on the tail, so this settles at once.
        alone = 2 * special.owens_t(special.ndtri(tails)[:, None], slopes).sum(axis=1)
        tails = tail / (1 + alone / tails)
    return tails


def _enough(table: np.ndarray, sizes: np.ndarray) -> bool:
    return bool(np.count_nonzero(sizes) > 1 and np.isfinite(table).all())
