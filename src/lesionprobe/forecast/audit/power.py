"""How many patients a contrast needs, by the size of the effect."""

from bisect import bisect_left

import numpy as np
import pandas as pd
from scipy import special

from lesionprobe.statistics.intervals import TAIL

POWER = 0.8
PLANNED = ("patient", "prior", "change", "response")
SIZES = (0.1, 0.2, 0.3, 0.5, 0.8, 1.2)  # In standard deviations between patients.
_FEWEST, _MOST = 3, 1_000_000


def chance_above_zero(size: float, patients: int) -> float:
    """That Student's 95% interval lies above 0, for a true effect of `size` standard deviations."""
    freedom = patients - 1
    below = special.nctdtr(freedom, size * np.sqrt(patients), special.stdtrit(freedom, 1 - TAIL))
    return float(1 - np.nan_to_num(below))  # It is NaN where it underflows.


def patients_needed(size: float, power: float = POWER) -> float:
    """The fewest audited patients that reach `power`. NaN if `size` is not above 0, or a million are too few.

    Example:
        >>> patients_needed(0.5)
        34.0
    """
    if not size > 0:
        return np.nan
    counts = range(_FEWEST, _MOST)
    first = bisect_left(counts, power, key=lambda count: chance_above_zero(size, count))
    return float(counts[first]) if first < len(counts) else np.nan


def power_table(contrasts: pd.DataFrame) -> pd.DataFrame:
    """For each `PLANNED` row of `contrasts`, a row for each of `SIZES` and its estimate.

    `effect` is in units of the loss, and `size` in the contrast's `sd`. A small audit knows that spread only
    roughly, so `patients_low` and `patients_high` are the patients needed at the ends of its 95% interval.
    """
    rows = []
    for row in contrasts[contrasts.contrast.isin(PLANNED) & (contrasts.sd > 0)].to_dict("records"):
        precision = np.sqrt(special.chdtri(row["n"] - 1, [TAIL, 1 - TAIL]) / (row["n"] - 1))
        for size, observed in [*((size, False) for size in SIZES), (row["estimate"] / row["sd"], True)]:
            needed = [patients_needed(size * factor) for factor in (1, *precision)]
            counts = dict(zip(("patients", "patients_low", "patients_high"), needed, strict=True))
            rows.append({**row, "observed": observed, "size": size, "effect": size * row["sd"], **counts})
    labels = [name for name in contrasts.columns if name not in ("estimate", "ci_low", "ci_high")]
    return pd.DataFrame(
        rows, columns=[*labels, "observed", "size", "effect", "patients", "patients_low", "patients_high"]
    )
