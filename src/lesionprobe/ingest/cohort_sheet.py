"""A cohort listed in a sheet: one entry per image, and the same manifests that a folder's scan writes."""

import hashlib
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from lesionprobe.base.errors import InputError
from lesionprobe.files.listing import describe, series_key
from lesionprobe.files.sheets import patient_splits, read_sheet, sheet_path
from lesionprobe.ingest.manifests import (
    CohortIndex,
    IndexEntry,
    ListedRow,
    MaskFile,
    MaskManifest,
    VolumeManifest,
    write_index,
    write_manifests,
)

_SPLITS = {
    **dict.fromkeys(["bank", "train", "training"], "bank"),
    **dict.fromkeys(["evaluation", "val", "validation", "test"], "evaluation"),
}


@dataclass
class Entry:
    """One image with its masks. Paths are relative to the sheet, or to the folder of the patterns.

    Attributes:
        readers: who drew each mask, by its path. A mask that is not listed is a reader of its own.
        slices: the files of a stacked volume, in order, under the name of the image or of a mask. A mask
            has None for a slice without a file.
        problem: why the series is refused unread.
        doubt: a mask that was paired with no image, but may belong to this one.
    """

    patient: str
    image: str
    split: str
    masks: list[str] = field(default_factory=list)
    organs: list[str] = field(default_factory=list)
    modality: str = ""
    pixel_mm: float | None = None
    attributes: dict[str, str] = field(default_factory=dict)
    readers: dict[str, str] = field(default_factory=dict)
    slices: dict[str, list[str | None]] = field(default_factory=dict)
    problem: str = ""
    doubt: str = ""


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
    folder = Path(sheet).parent
    index = CohortIndex(folder=str(sheet), series=[], rows=[], blocking=[])
    for entry in read_entries(sheet):
        patient, name = entry.patient, entry.image
        if exclude and patient in exclude:
            reason = f"{name}: cohort.exclude: {exclude[patient]}"
            index["rows"].append(
                ListedRow(patient=patient, series_uid=name, file=name, status="skipped", reason=reason)
            )
            continue
        key, roles = series_key(name), {"lesion": entry.masks, "organ": entry.organs}
        files = [describe(folder, name)]
        segs = [MaskFile(file=describe(folder, mask), role=role) for role in roles for mask in roles[role]]
        write_manifests(
            output,
            key,
            VolumeManifest(
                reader="volume", folder=str(folder), patient=patient, modality=modality, files=files
            ),
            MaskManifest(reader="volume", folder=str(folder), segs=segs),
        )
        rows = [
            ListedRow(patient=patient, modality="SEG", status="ok", file=seg["file"].path) for seg in segs
        ]
        index["series"].append(
            IndexEntry(
                patient=patient,
                series_uid=name,
                file=name,
                series=key,
                modality="",
                split=entry.split,
                notes=[],
                doubt="",
                segs=rows,
            )
        )
    write_index(index, output)
