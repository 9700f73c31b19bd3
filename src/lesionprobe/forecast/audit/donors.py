"""Who gives their inputs to whom. `owners` (rows,) number the patient of each course."""

from collections import defaultdict
from collections.abc import Hashable, Sequence

import numpy as np

from lesionprobe.base.errors import InputError


def draw_donors(
    patients: int, permutations: int, seed: int, groups: Sequence[Hashable] | None = None
) -> np.ndarray:
    """(patients, permutations). Each column is a permutation in which nobody is their own donor.

    With `groups`, one for each patient, a donor is of the same group.
    """
    members: dict[Hashable, list[int]] = defaultdict(list)
    for patient in range(patients):
        members[groups[patient] if groups else None].append(patient)
    if (fewest := min(map(len, members.values()), default=0)) < 2:
        where = " in each stratum, and one has" if len(members) > 1 else ", and has"
        raise InputError(
            f"The audit swaps inputs between patients, so it needs at least two{where} {fewest}."
        )
    rng, donors = np.random.default_rng(seed), np.empty((patients, permutations), int)
    for own in map(np.array, members.values()):
        for column in range(permutations):
            while ((order := rng.permutation(own)) == own).any():
                pass
            donors[own, column] = order
    return donors


def donated_courses(owners: np.ndarray, donors: np.ndarray) -> np.ndarray:
    """(courses, permutations) rows. A patient's k-th course gets the k-th of each of their donors.

    Example:
        >>> donated_courses(np.array([0, 0, 1]), np.array([[1], [0]])).tolist()
        [[2], [2], [0]]
    """
    courses = [np.flatnonzero(owners == patient) for patient in range(len(donors))]
    counts = np.bincount(owners)
    nth = np.empty(len(owners), int)
    nth[rows := np.concatenate(courses)] = np.concatenate(list(map(np.arange, counts)))
    theirs = donors[owners]
    return rows[(np.cumsum(counts) - counts)[theirs] + nth[:, None] % counts[theirs]]


def mean_by_patient(values: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """(patients, …) from (courses, …), over the courses in which the region is not empty."""
    sums, counts = np.zeros((2, owners.max() + 1, *values.shape[1:]))
    np.add.at(sums, owners, np.nan_to_num(values))
    np.add.at(counts, owners, np.isfinite(values))
    with np.errstate(invalid="ignore"):
        return sums / counts
