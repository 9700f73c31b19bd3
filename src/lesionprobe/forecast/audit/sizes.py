"""Forecasts of a lesion's size that need no model. Any forecast must beat them."""

import numpy as np
from numpy.typing import ArrayLike

from lesionprobe.base.errors import InputError
from lesionprobe.base.given import as_array

_GONE = 0.01  # of its first size. A lesion that has vanished counts as this large, since 0 has no logarithm.


def plain_forecasts(
    sizes: ArrayLike, days: ArrayLike, reference_sizes: ArrayLike, reference_days: ArrayLike
) -> dict[str, np.ndarray]:
    """Each patient's third size: `unchanged`, along the `cohort_trend`, and along their `own_trend`.

    A trend is a steady rate of growth. The cohort's is the median of the reference patients' later rates.

    Args:
        sizes: (patients, 2) at the first two visits, in any unit. A third column is not read.
        days: (patients, 3) of the visits, from any day.
        reference_sizes, reference_days: both (others, 3), usually of the training patients.

    >>> found = plain_forecasts([[10, 20]], [[0, 10, 30]], [[7, 8, 4]], [[0, 5, 25]])
    >>> {name: round(float(size), 3) for name, (size,) in found.items()}
    {'unchanged': 20.0, 'cohort_trend': 10.0, 'own_trend': 80.0}
    """
    own, gaps = _checked(sizes, days, 2, "sizes and days")
    others, other_gaps = _checked(reference_sizes, reference_days, 3, "reference_sizes and reference_days")
    rates = {
        "unchanged": 0,
        "cohort_trend": np.median(np.diff(others)[:, 1] / other_gaps[:, 1]),
        "own_trend": np.diff(own)[:, 0] / gaps[:, 0],
    }
    return {name: np.exp(own[:, 1] + rate * gaps[:, 1]) for name, rate in rates.items()}


def log_sizes(sizes: np.ndarray) -> np.ndarray:
    """Of (patients, visits)."""
    return np.log(np.maximum(sizes, _GONE * sizes[:, :1]))


def _checked(sizes: ArrayLike, days: ArrayLike, visits: int, what: str) -> tuple[np.ndarray, np.ndarray]:
    """The `log_sizes`, and the days between the visits."""
    given, times = as_array(sizes, what).astype(float), as_array(days, what).astype(float)
    if (
        given.ndim != 2
        or given.shape[1] not in (visits, 3)
        or times.shape != (len(given), 3)
        or not len(given)
    ):
        raise InputError(
            f"{what} need a row for each patient, with {visits} sizes and 3 days, "
            f"not {given.shape} and {times.shape}."
        )
    given = given[:, :visits]
    if not (
        np.isfinite(given).all() and (given >= 0).all() and given[:, 0].all() and (np.diff(times) > 0).all()
    ):
        raise InputError(f"{what}: sizes must be 0 or more, the first above 0, and days must ascend.")
    return log_sizes(given), np.diff(times)
