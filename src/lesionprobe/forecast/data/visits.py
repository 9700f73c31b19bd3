"""Who is in a longitudinal cohort, on which side of the split, and with which files.

No pixel is read here.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from itertools import pairwise
from pathlib import Path

from lesionprobe.base.errors import InputError
from lesionprobe.base.hashing import draw_key
from lesionprobe.files.listing import File, series_key, write_if_changed
from lesionprobe.files.patient_ids import check_exclude

PARTITIONS = ("train", "validation", "test")


@dataclass
class Visit:
    """`day` counts from any day of the patient's. `images` are the slices of a series, or one volume.

    `series_uids` are those of the images and the mask, where they are DICOM.
    """

    day: float
    images: list[File]
    mask: File | None
    series_uids: tuple[str, str] = ("", "")


@dataclass
class Patient:
    """`problem` says why the patient is excluded.

    `partition` is empty until drawn, unless a sheet gives it.
    """

    name: str
    visits: dict[str, Visit] = field(default_factory=dict)
    covariates: list[float] = field(default_factory=list)
    partition: str = ""
    problem: str = ""


def write_index(
    patients: Iterable[Patient],
    reader: str,
    folder: str | Path,
    visits: Sequence[str],
    shares: Mapping[str, float],
    exclude: Mapping[str, str],
    output: str | Path,
) -> None:
    """Write the list of patients, and beside it a manifest for each one who has all `visits`."""
    patients, output = sorted(patients, key=lambda patient: patient.name), Path(output)
    check_exclude(exclude, (patient.name for patient in patients), "forecast.cohort.exclude")
    for patient in patients:
        excluded = f"forecast.cohort.exclude: {exclude[patient.name]}" if patient.name in exclude else ""
        patient.problem = excluded or patient.problem or _incomplete(patient, visits)
    usable = [patient for patient in patients if not patient.problem]
    if not usable:
        reasons = [f"  {patient.name}: {patient.problem}" for patient in patients[:12]]
        raise InputError("\n".join([f"No patient in {folder} has the visits {', '.join(visits)}.", *reasons]))
    _draw_partitions([patient for patient in usable if not patient.partition], shares)
    for patient in usable:
        start = patient.visits[visits[0]].day
        # Days since the first visit, so that no date is stored.
        own = [
            asdict(patient.visits[name]) | {"name": name, "day": patient.visits[name].day - start}
            for name in visits
        ]
        manifest = {
            "reader": reader,
            "folder": str(folder),
            "patient": patient.name,
            "visits": own,
            "covariates": patient.covariates,
        }
        write_if_changed(output.with_name(f"{series_key(patient.name)}.json"), json.dumps(manifest))
    index = [
        {
            "patient": patient.name,
            "key": series_key(patient.name),
            "partition": "" if patient.problem else patient.partition,
            "reason": patient.problem,
        }
        for patient in patients
    ]
    output.write_text(json.dumps(index, indent=1), encoding="utf-8")


def _incomplete(patient: Patient, visits: Sequence[str]) -> str:
    if missing := [name for name in visits if name not in patient.visits]:
        return f"visit {', '.join(missing)} is missing"
    if patient.visits[visits[0]].mask is None:
        return f"visit {visits[0]} has no mask"
    for earlier, later in pairwise(visits):
        if patient.visits[later].day <= patient.visits[earlier].day:
            return f"visit {later} is not after {earlier}"
    return ""


def _draw_partitions(patients: Sequence[Patient], shares: Mapping[str, float]) -> None:
    order = sorted(patients, key=lambda patient: draw_key(patient.name, "partition"))
    test, validation = (round(shares[name] * len(order)) for name in ("test", "validation"))
    for place, patient in enumerate(order):
        patient.partition = "test" if place < test else "validation" if place < test + validation else "train"
