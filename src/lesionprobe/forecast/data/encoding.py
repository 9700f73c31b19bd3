"""Encode the prepared courses of one partition."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from lesionprobe.base.errors import InputError
from lesionprobe.base.jobs import progress
from lesionprobe.forecast.cohort import Cohort
from lesionprobe.forecast.data.prepared_courses import SIZES, STRATUM, StoredCourse

Encode = Callable[[np.ndarray], np.ndarray]


def encode_patients(encode: Encode, courses: Iterable[StoredCourse], partition: str) -> Cohort:
    """All but the excluded, with latents in float16."""
    courses = [course for course in courses if not course.reason]
    if (count := len({course.patient for course in courses})) < 2:
        cure = "lower forecast.shares" if partition == "train" else f"raise forecast.shares.{partition}"
        raise InputError(
            f"The {partition} partition has {count} usable patients, and needs two. Add patients, {cure}, or "
            "give each patient's side in the column `split` of a sheet. The target "
            "results/tables/forecast_patients.tsv lists the sides, and who is excluded."
        )
    return _encoded(encode, courses)


def encode_uncovered(encode: Encode, courses: Iterable[StoredCourse]) -> Cohort | None:
    """The courses that only the coverage check excludes, if there are any."""
    courses = [course for course in courses if course.reason and course.is_whole]
    return _encoded(encode, courses) if courses else None


def _encoded(encode: Encode, courses: Sequence[StoredCourse]) -> Cohort:
    flat = {course.load("core").shape[0] == 1: course.patient for course in courses}
    if len(flat) > 1:
        raise InputError(
            f"The visits of {flat[True]} are pictures, and those of {flat[False]} volumes. Give one kind."
        )
    latents = np.stack(
        [
            np.array([encode(crop) for crop in course.load("images")], np.float16)
            for course in progress(courses, "encoding patients")
        ]
    )
    if not np.isfinite(latents).all():
        raise InputError("The encoder gave latents that are not finite. Check its weights.")
    regions, context = (
        np.stack([course.load(name) for course in courses]) for name in ("regions", "context")
    )
    names, strata = np.array([(one.patient, one.notes.get(STRATUM, "")) for one in courses]).T
    sizes = np.array([[one.notes.get(name, np.nan) for name in SIZES] for one in courses])
    return Cohort(names, latents[:, :2], latents[:, 2], regions, context, strata, sizes)
