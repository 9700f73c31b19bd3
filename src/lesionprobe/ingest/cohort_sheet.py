"""A cohort listed in a sheet: one entry per image, and the same manifests that a folder's scan writes."""

import hashlib
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from lesionprobe.base.errors import InputError
from lesionprobe.files.listing import describe, series_key, write_if_changed
from lesionprobe.files.sheets import patient_splits, read_sheet, sheet_path

_SPLITS = {
    **dict.fromkeys(["bank", "train", "training"], "bank"),
    **dict.fromkeys(["evaluation", "val", "validation", "test"], "evaluation"),
}


@dataclass
class Entry:
    """Paths are relative to the sheet. Rows that repeat an image add masks, such as one for each reader."""

    patient: str
    image: str
    split: str
    masks: list[str] = field(default_factory=list)
    organs: list[str] = field(default_factory=list)


def read_entries(sheet: str | Path) -> list[Entry]:
    lines = read_sheet(sheet, ("patient", "image"), ("mask", "organ_mask", "split"))
    splits = patient_splits(lines, _SPLITS)
    entries: dict[str, Entry] = {}
    for where, cells in lines:
        image, patient = sheet_path(cells["image"]), cells["patient"]
        same_file = os.path.realpath(Path(sheet).parent / image)
        entry = entries.setdefault(same_file, Entry(patient, image, splits.get(patient, "")))
        if entry.patient != patient:
            raise InputError(f"{where}: {image} is listed for two patients, {entry.patient} and {patient}.")
        entry.masks = sorted({*entry.masks, sheet_path(cells["mask"])} - {""})
        entry.organs = sorted({*entry.organs, sheet_path(cells["organ_mask"])} - {""})
    return sorted(entries.values(), key=lambda entry: (entry.patient, entry.image))


def sheet_digest(sheet: str | Path) -> str:
    """Changes when a row changes, or a file that a row names."""
    entries = read_entries(sheet)
    files = [
        describe(Path(sheet).parent, name)
        for entry in entries
        for name in (entry.image, *entry.masks, *entry.organs)
    ]
    return hashlib.sha256(ascii((entries, files)).encode()).hexdigest()[:16]


def scan_sheet(
    sheet: str | Path, output: str | Path, modality: str = "auto", exclude: Mapping[str, str] | None = None
) -> None:
    """Write the index and manifests as `scan_cohort` does."""
    folder, output = Path(sheet).parent, Path(output)
    series, rows = [], []
    for entry in read_entries(sheet):
        row = {"patient": entry.patient, "series_uid": entry.image, "file": entry.image}
        if exclude and entry.patient in exclude:
            rows.append(
                {
                    **row,
                    "status": "skipped",
                    "reason": f"{entry.image}: cohort.exclude: {exclude[entry.patient]}",
                }
            )
            continue
        key, common = series_key(entry.image), {"reader": "volume", "folder": str(folder)}
        image = {"patient": entry.patient, "modality": modality, "files": [describe(folder, entry.image)]}
        roles = {"lesion": entry.masks, "organ": entry.organs}
        masks = {
            "segs": [{"file": describe(folder, name), "role": role} for role in roles for name in roles[role]]
        }
        write_if_changed(output.with_name(f"{key}.image.json"), json.dumps(common | image))
        write_if_changed(output.with_name(f"{key}.mask.json"), json.dumps(common | masks))
        segs = [
            {"patient": entry.patient, "modality": "SEG", "status": "ok", "file": name}
            for name in entry.masks + entry.organs
        ]
        series.append(
            {
                **row,
                "series": key,
                "modality": "",
                "split": entry.split,
                "notes": [],
                "doubt": "",
                "segs": segs,
            }
        )
    index = {"folder": str(sheet), "series": series, "rows": rows, "blocking": []}
    output.parent.mkdir(parents=True, exist_ok=True)
    output.write_text(json.dumps(index, indent=1), encoding="utf-8")
