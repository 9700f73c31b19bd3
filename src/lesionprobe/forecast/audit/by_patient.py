"""The audit of Cancer JEPA on a cohort. The unit is the patient, however many courses each has."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from lesionprobe.forecast.audit.cancer_jepa import CancerJepaAudit
from lesionprobe.forecast.audit.contrasts import Audit, draw_donors, summarise
from lesionprobe.forecast.cohort import REGIONS, Cohort


def audit_patients(
    auditor: CancerJepaAudit, cohort: Cohort, settings: Mapping[str, Any], seed: int
) -> dict[str, Audit]:
    """By model. `cohort` is the auditor's, and `settings` the config's `forecast.audit`.

    A donor is always another patient. A patient's losses are the means over their courses.
    """
    owners, names = cohort.owners, list(dict.fromkeys(cohort.patients.tolist()))
    donors = draw_donors(len(names), settings["permutations"], seed)
    return {
        model: summarise(
            {condition: _mean_by_patient(values, owners) for condition, values in losses.items()},
            donors,
            names,
            REGIONS,
            settings["interval"],
            settings["resamples"],
            seed,
        )
        for model, losses in auditor.losses(donated_courses(owners, donors)).items()
    }


def donated_courses(owners: np.ndarray, donors: np.ndarray) -> np.ndarray:
    """(courses, permutations) rows. A patient's k-th course gets the k-th of each of their donors.

    Example:
        >>> donated_courses(np.array([0, 0, 1]), np.array([[1], [0]])).tolist()
        [[2], [2], [0]]
    """
    courses = [np.flatnonzero(owners == patient) for patient in range(len(donors))]
    given = np.empty((len(owners), donors.shape[1]), int)
    for own, their_donors in zip(courses, donors, strict=True):
        given[own] = np.transpose([np.resize(courses[donor], len(own)) for donor in their_donors])
    return given


def _mean_by_patient(values: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """Over the courses in which the region is not empty."""
    masked = np.ma.masked_invalid(values)
    return np.stack(
        [masked[owners == patient].mean(axis=0).filled(np.nan) for patient in range(owners.max() + 1)]
    )
