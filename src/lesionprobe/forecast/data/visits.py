"""Who is in a longitudinal cohort, on which side of the split, and with which files."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from itertools import pairwise
from pathlib import Path
from typing import Any

from lesionprobe.base.cohort_label import PLANTED_PREFIX
from lesionprobe.base.errors import InputError
from lesionprobe.base.hashing import checksum, shuffled
from lesionprobe.base.splits import FORECAST, position, side_at
from lesionprobe.files.listing import File, series_key, write_whole
from lesionprobe.files.patient_ids import check_exclude
from lesionprobe.ingest.finding.cohort_entries import Entry, entry_files, mask_manifest
from lesionprobe.ingest.visits.patient import Patient

_GOLDEN = (5**0.5 - 1) / 2


def partition_at(place: float, shares: Mapping[str, float]) -> str:
    """The test patients come first, so that they stay the same whatever the share of validation."""
    return side_at(place, {name: shares[name] for name in ("test", "validation")}, "train")


def partition_of(patient: Patient, shares: Mapping[str, float]) -> str:
    return patient.partition or partition_at(position(patient.name, FORECAST), shares)


def first_visits(
    patients: Iterable[Patient], forecast: Mapping[str, Any], exclude: Iterable[str]
) -> list[Entry]:
    """Of the training patients, in an order that looks random. The anatomy is chosen by these alone."""
    entries = {
        patient.name: patient.visits[first].entry
        for patient in patients
        if (first := (patient.chosen or forecast["visits"])[0]) in patient.visits
        and partition_of(patient, forecast["shares"]) == "train"
    }
    return [entries[name] for name in shuffled(entries.keys() - exclude, "anatomy")]


def split_phantom(patients: Iterable[Patient], shares: Mapping[str, float]) -> None:
    """Place a phantom's patients by their number and the golden ratio, so that few fill every side."""
    for patient in patients:
        patient.partition = partition_at(int(patient.name.rpartition("-")[2]) * _GOLDEN % 1, shares)


def write_index(
    patients: Iterable[Patient],
    reader: str,
    folder: str | Path,
    visits: Sequence[str],
    shares: Mapping[str, float],
    exclude: Mapping[str, str],
    output: str | Path,
    ct_window: Sequence[float] | None = None,
    cohort: Mapping[str, Any] | None = None,
    in_folds: bool = False,
) -> None:
    """Write the list of patients, and beside it a manifest for each one who has all `visits`.

    The id of a planted patient gets a prefix, which labels all that is made from them. A CT is read in
    the `ct_window`, in HU, and `cohort` is as in `read_visit`. `in_folds`, all but the test patients train.
    """
    patients, output = sorted(patients, key=lambda patient: patient.name), Path(output)
    check_exclude(exclude, (patient.name for patient in patients), "forecast.cohort.exclude")
    for patient in patients:
        excluded = f"forecast.cohort.exclude: {exclude[patient.name]}" if patient.name in exclude else ""
        patient.problem = excluded or patient.problem or _incomplete(patient, patient.chosen or visits)
    if reader == "planted":
        for patient in patients:
            patient.name = PLANTED_PREFIX + patient.name
    usable = [patient for patient in patients if not patient.problem]
    if not usable:
        reasons = [f"  {patient.name}: {patient.problem}" for patient in patients[:12]]
        raise InputError("\n".join([f"No patient in {folder} has the visits {', '.join(visits)}.", *reasons]))
    output.parent.mkdir(parents=True, exist_ok=True)
    for patient in usable:
        own = patient.chosen or visits
        manifest = {
            "reader": reader,
            "folder": str(folder),
            "patient": patient.name,
            "visits": [{"name": name} | _recorded(patient, name, own[0]) for name in own],
            "files": [
                file for visit in patient.visits.values() for file in _files(visit.entry, Path(folder))
            ],
            "cohort": cohort or {},
            "covariates": patient.covariates,
            "stratum": patient.stratum,
            "ct_window": ct_window,
        } | ({"planted": patient.planted} if patient.planted else {})
        write_whole(output.with_name(f"{series_key(patient.name)}.json"), json.dumps(manifest))
    pooled = {"validation": "train"} if in_folds else {}
    index = [
        {
            "patient": patient.name,
            "key": series_key(patient.name),
            "partition": "" if patient.problem else pooled.get(side := partition_of(patient, shares), side),
            "drawn": not patient.partition,
            "reason": patient.problem,
            "visits": " | ".join(() if patient.problem else patient.chosen or visits),
            "unused_visits": " | ".join(patient.unused),
        }
        for patient in patients
    ]
    output.write_text(json.dumps(index, indent=1), encoding="utf-8")


def plan_patients(index: str | Path) -> dict[str, dict[str, str]]:
    """For the key of each patient in the study, their `partition` and a `digest` of their manifest."""
    return {
        entry["key"]: {
            "partition": entry["partition"],
            "digest": checksum(Path(index).with_name(f"{entry['key']}.json")),
        }
        for entry in json.loads(Path(index).read_bytes())
        if entry["partition"]
    }


def _files(entry: Entry, folder: Path) -> list[File]:
    files = [
        file
        for name in (entry.image, *entry.masks, *entry.organs)
        for file in entry_files(entry, folder, name)
    ]
    return files + [mask["dataset"] for mask in mask_manifest(entry, folder)["segs"] if "dataset" in mask]


def _recorded(patient: Patient, visit: str, first: str) -> dict[str, Any]:
    """With days since the first visit, so that no date is stored."""
    if patient.planted:
        return {}
    return asdict(patient.visits[visit]) | {"day": patient.visits[visit].day - patient.visits[first].day}


def _incomplete(patient: Patient, visits: Sequence[str]) -> str:
    if patient.planted:
        return ""
    if missing := [name for name in visits if name not in patient.visits]:
        return f"visit {', '.join(missing)} is missing"
    if not patient.visits[visits[0]].entry.masks:
        return f"visit {visits[0]} has no mask"
    for earlier, later in pairwise(visits):
        if patient.visits[later].day <= patient.visits[earlier].day:
            return f"visit {later} is not after {earlier}"
    return ""
