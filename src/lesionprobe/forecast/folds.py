"""Audit each patient with a model that has not seen them."""

import numpy as np

from lesionprobe.base.errors import InputError
from lesionprobe.base.hashing import shuffled
from lesionprobe.forecast.cohort import Cohort


def folds_of(cohort: Cohort, folds: int, seed: int, further: Cohort | None = None) -> np.ndarray:
    """(rows,): each one's fold. A patient's courses share one, and each stratum is dealt out evenly.

    The rows of `further`, which no model is fitted on, follow and move nobody.
    """
    stratum_of = dict(zip(cohort.patients.tolist(), cohort.strata.tolist(), strict=True))
    order = sorted(shuffled(stratum_of, f"forecast fold {seed}"), key=stratum_of.__getitem__)
    patients = (cohort.joined(further) if further else cohort).patients.tolist()
    fold_of = {patient: place % folds for place, patient in enumerate(dict.fromkeys(order + patients))}
    return np.array([fold_of[patient] for patient in patients])


def training_set(cohort: Cohort, fold: int | None, folds: int, seed: int) -> Cohort:
    """All but that fold, if any. Raises InputError unless everyone has a donor in their fold and stratum."""
    if fold is None:
        return cohort
    for stratum in np.unique(cohort.strata).tolist():
        if (count := len(set(cohort.patients[cohort.strata == stratum]))) < 2 * folds:
            whose = f"the stratum {stratum!r}" if stratum else "the cohort"
            raise InputError(
                f"forecast.folds is {folds}, and each fold needs two patients to swap between, but {whose} "
                f"has only {count} who are usable. Lower it, or see forecast_patients.tsv."
            )
    return cohort.take(folds_of(cohort, folds, seed) != fold)
