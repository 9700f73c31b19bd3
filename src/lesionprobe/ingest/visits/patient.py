"""A patient of a longitudinal cohort, before any pixel is read."""

from dataclasses import dataclass, field
from typing import Any

from lesionprobe.ingest.finding.cohort_entries import Entry

PARTITIONS = ("train", "validation", "test")


@dataclass
class Visit:
    """`day` counts from any day of the patient's. `series_uids` are of the image and the mask, if DICOM."""

    day: float
    entry: Entry
    series_uids: tuple[str, str] = ("", "")


@dataclass
class Patient:
    """`problem` says why the patient is excluded, and `partition` is empty unless the cohort gives it.

    Attributes:
        cells: by `column_name`, what clinical tables say of them. The first cell with a value counts.
        chosen: the three `visits` in order, if they are not simply those of the config.
        unused: their other visits.
        planted: what a semi-synthetic patient, who has no `visits`, is made from.
    """

    name: str
    visits: dict[str, Visit] = field(default_factory=dict)
    partition: str = ""
    problem: str = ""
    cells: dict[str, list[str]] = field(default_factory=dict)
    covariates: list[float] = field(default_factory=list)
    planted: dict[str, Any] = field(default_factory=dict)
    stratum: str = ""
    chosen: list[str] = field(default_factory=list)
    unused: list[str] = field(default_factory=list)
