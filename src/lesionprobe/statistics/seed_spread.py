"""How far a result moves from seed to seed, in one cohort. Here the seed is the unit, not the patient."""

import numpy as np
from scipy import special

from lesionprobe.statistics.intervals import TAIL, Estimate


def seed_deviation(values: np.ndarray) -> Estimate:
    """The standard deviation of `values` (seeds,), with the χ² interval of a normal sample.

    >>> [round(part, 3) for part in seed_deviation(np.array([0.85, 0.86, 0.87]))]
    [0.01, 0.005, 0.063]
    """
    value, freedom = float(values.std(ddof=1)), len(values) - 1
    return Estimate(value, *(value * np.sqrt(freedom / special.chdtri(freedom, [TAIL, 1 - TAIL]))).tolist())


def deviation_growth(before: np.ndarray, after: np.ndarray) -> Estimate:
    """The deviation of `after` (seeds,) less that of `before`.

    The limits combine those of the two as if they were independent, which errs on the wide side.
    """
    first, second = seed_deviation(before), seed_deviation(after)
    value = second.value - first.value
    return Estimate(
        value,
        value - float(np.hypot(second.value - second.low, first.high - first.value)),
        value + float(np.hypot(second.high - second.value, first.value - first.low)),
    )
