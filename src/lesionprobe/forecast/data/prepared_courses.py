"""The store of one patient's registered crops.

A course is three visits. A real patient has one, and a volume with planted change may seed several. The first
course's facts are the store's own attributes. Those of the others are in `further`, and the names of their
arrays end in their number. `digests` are those of the slices that were read, by which a copy is known.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from lesionprobe.files.storage import Store, put_array, write_store
from lesionprobe.forecast.cohort import UNCOVERED

KIND = "visits"
MAY_HOLD_TEXT = "may_hold_text"  # A note that a visit's header admits burnt-in text.
STRATUM, SIZES = "stratum", ("first_size", "second_size", "future_size")  # further notes


@dataclass
class Prepared:
    """`reason` says why the course is excluded. One that fails only the coverage check has all its arrays."""

    reason: str = ""
    notes: dict[str, Any] = field(default_factory=dict)
    arrays: dict[str, np.ndarray] = field(default_factory=dict)


@dataclass(frozen=True)
class StoredCourse:
    """A `Prepared` whose arrays are read on demand. `number` counts from 1."""

    patient: str
    number: int
    reason: str
    notes: dict[str, Any]
    store: Store

    @property
    def is_whole(self) -> bool:
        return not self.reason or self.reason.endswith(UNCOVERED)

    def load(self, name: str) -> np.ndarray:
        return self.store.load(_array_name(name, self.number))


def save_courses(
    path: str | Path,
    patient: str,
    visits: list[str],
    courses: Sequence[Prepared],
    digests: Sequence[str] = (),
) -> None:
    with write_store(path, KIND) as store:
        for number, course in enumerate(courses, 1):
            for name, values in course.arrays.items():
                put_array(store, _array_name(name, number), values)
        facts: list[Any] = [{"reason": course.reason, "notes": course.notes} for course in courses]
        store.attrs.update(
            {"patient": patient, "visits": visits, **facts[0], "further": facts[1:], "digests": list(digests)}
        )


def open_courses(path: str | Path) -> list[StoredCourse]:
    store = Store(path, KIND)
    return [
        StoredCourse(store.attrs["patient"], number, facts["reason"], facts["notes"], store)
        for number, facts in enumerate([store.attrs, *store.attrs["further"]], 1)
    ]


def open_patients(paths: Iterable[str | Path]) -> Iterator[list[StoredCourse]]:
    """The courses of each. A patient with pixels of an earlier one is excluded, so give the trained first."""
    owners: dict[str, str] = {}
    for courses in map(open_courses, paths):
        digests = courses[0].store.attrs.get("digests", []) if courses[0].is_whole else []
        if copied := [owners[digest] for digest in digests if digest in owners]:
            reason = f"it has the same pixels as patient {copied[0]}, so one person would count as two"
            yield [replace(course, reason=reason) for course in courses]
        else:
            owners |= dict.fromkeys(digests, courses[0].patient)
            yield courses


def shown_course(path: str | Path) -> tuple[np.ndarray, np.ndarray, list[str], list[str]]:
    """The first course's crops (3, n, n, n), its core (n, n, n), the visits' names, and a caption.

    The report shows them, so they name no patient or file, and crops that may hold burnt-in text are black.
    """
    store = Store(path, KIND)
    caption = ["Excluded: forecast_patients.tsv gives the reason."] if store.attrs["reason"] else []
    core = store.load("core") if "images" in store else np.zeros((64, 64, 64), bool)
    images = np.zeros((3, *core.shape))
    if store.attrs["notes"].get(MAY_HOLD_TEXT):
        caption.append("The visits are black, since they may hold burnt-in text.")
    elif "images" in store:
        images = store.load("images")
    return images, core, store.attrs["visits"], caption


def _array_name(name: str, number: int) -> str:
    return name if number == 1 else f"{name}_{number}"
