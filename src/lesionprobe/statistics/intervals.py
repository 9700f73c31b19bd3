"""95% intervals over patients, for any statistic of per-patient weights.

Patches of one patient are not independent, so the patient is the unit. A statistic maps weights
(resamples, patients) to values (resamples,): weight 1 is the cohort as it is, 0 leaves a patient out.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from scipy import special

Statistic = Callable[[np.ndarray], np.ndarray]


class Estimate(NamedTuple):
    """A value and its interval. The limits are NaN where the cohort is too small to give one."""

    value: float
    low: float = np.nan
    high: float = np.nan

    def columns(self, name: str) -> dict[str, float]:
        """As cells of a table."""
        return {name: self.value, "ci_low": self.low, "ci_high": self.high}

    def named(self, name: str) -> dict[str, float]:
        """As cells of a table that holds several estimates in a row."""
        return {name: self.value, f"{name}_low": self.low, f"{name}_high": self.high}

    @classmethod
    def read(cls, row: Mapping[str, float], name: str) -> "Estimate":
        """The inverse of `columns` and of `named`."""
        prefix = name if f"{name}_low" in row else "ci"
        return cls(row[name], row[f"{prefix}_low"], row[f"{prefix}_high"])


def jackknife(statistic: Statistic, sizes: np.ndarray, level: float = 0.95, share: bool = False) -> Estimate:
    """Leave one patient out, with Student's t. For smooth statistics.

    `sizes` (patients,) is what each patient brings, such as positive patches. The degrees of freedom come
    from their effective number, since three patients with most of the lesions are not ten. A `share`, such
    as an AUROC, gets its interval on the logit scale, so that it stays within 0 and 1.
    """
    count = len(sizes)
    value = float(statistic(np.ones((1, count)))[0])
    if np.count_nonzero(sizes) < 2:
        return Estimate(value)
    left_out = statistic(1 - np.eye(count))
    error = np.sqrt((count - 1) * np.var(left_out))
    reach = special.stdtrit(_freedom(sizes), (1 + level) / 2) * error
    if not share:
        return Estimate(value, value - reach, value + reach)
    if value in (0, 1):
        return Estimate(value, value, value)
    limits = special.expit(special.logit(value) + np.array([-reach, reach]) / (value * (1 - value)))
    return Estimate(value, *limits.tolist())


def mean_over_patients(values: np.ndarray, patients: np.ndarray, share: bool = False) -> Estimate:
    """The plain mean of `values` (items,), where `patients` (items,) says whose each one is."""
    if not len(values):
        return Estimate(np.nan)
    codes = np.unique(patients, return_inverse=True)[1]
    sums, counts = np.bincount(codes, values), np.bincount(codes)
    return jackknife(lambda weights: (weights @ sums) / (weights @ counts), counts, share=share)


def bootstrap(statistic: Statistic, sizes: np.ndarray, resamples: int = 2000) -> Estimate:
    """Resample patients. For ranks, maxima and regrets, on which a jackknife fails.

    Plain percentiles are too narrow in a small cohort, so they are widened to match Student's t.
    """
    count = len(sizes)
    value = float(statistic(np.ones((1, count)))[0])
    if np.count_nonzero(sizes) < 2 or np.isnan(value):
        return Estimate(value)
    weights = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), resamples)
    values = statistic(weights[weights @ sizes > 0].astype(float))
    values = values[np.isfinite(values)]
    if not len(values):
        return Estimate(value)
    tail = widened_tail(sizes)
    low, high = np.quantile(values, [tail, 1 - tail])
    return Estimate(value, min(float(low), value), max(float(high), value))


def widened_tail(sizes: np.ndarray) -> float:
    """The share of bootstrap values to cut from each end, so that the interval is as wide as Student's."""
    return special.ndtr(special.stdtrit(_freedom(sizes), 0.025) * np.sqrt(len(sizes) / (len(sizes) - 1)))


def _freedom(sizes: np.ndarray) -> float:
    """Kish's effective number of patients less one, or Satterthwaite's figure if that is lower.

    The second holds when patients differ more than their patches do, so that variance goes with size squared.
    """
    first, second, fourth = (np.power(sizes, power, dtype=float).sum() for power in (1, 2, 4))
    return max(min(first**2 / second - 1, second**2 / fourth), 1.0)
