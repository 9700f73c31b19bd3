"""The semi-synthetic cohort: which volume of an ingested cohort seeds each patient's courses."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lesionprobe.base.errors import InputError
from lesionprobe.files.sheets import column_name
from lesionprobe.files.tables import attribute_columns, read_table
from lesionprobe.forecast.data.crop import largest_part
from lesionprobe.forecast.data.planted_change import Anatomy, Scan, draw_course
from lesionprobe.imaging.images import Image, open_image
from lesionprobe.imaging.masks import open_mask
from lesionprobe.imaging.pictures import Scaling
from lesionprobe.ingest.visits.patient import Patient
from lesionprobe.ingest.visits.read_visit import volume_of
from lesionprobe.ingest.volumes.volume_files import Volume

_MARGIN_MM = 100.0  # Of the volume around the lesion that is kept, so that a whole body is not deformed.
_RECORDED = ("series", "series_uid", "file", "image_checksum", "mask_checksum")


def seed_patients(series_table: str | Path, planted: Mapping[str, Any]) -> list[Patient]:
    """Each patient of `series.tsv`, with their series that has the most lesion voxels.

    `planted` is the config's `forecast.cohort.planted`.
    """
    table = read_table(series_table)
    usable = table[
        (table.status == "ok") & (table.series != "") & (table.slices > 0) & (table.lesion_voxels > 0)
    ]
    usable = _of_one_modality(usable, planted["modality"])
    largest = usable.sort_values(["lesion_voxels", "series"]).groupby("patient").tail(1).set_index("patient")
    patients = []
    for name in sorted(set(table.patient) - {""}):
        if name not in largest.index:
            patients.append(Patient(name, problem="no series with a lesion was read"))
            continue
        row = largest.loc[name]
        patients.append(
            Patient(
                name,
                planted={key: row[key] for key in _RECORDED} | dict(planted),
                cells={column_name(key): [row[key]] for key in attribute_columns(table.columns)},
            )
        )
    return patients


def planted_courses(
    manifest: Mapping[str, Any], images: Mapping[str, Path], masks: Mapping[str, Path], scaling: Scaling
) -> Iterator[list[Scan]]:
    """The three visits of each of a patient's courses. `images` and `masks` are the stores by series."""
    planted, names = manifest["planted"], [visit["name"] for visit in manifest["visits"]]
    image = open_image(images[planted["series"]])
    volume, lesion = _around_the_lesion(image, masks[planted["series"]])
    if scaling.method == "auto" and image.modality == "CT":  # The noise and drift are shares of what is left.
        volume = replace(volume, values=volume.values.clip(*scaling.window))
    anatomy = Anatomy(volume, lesion)
    for number in range(planted["courses"]):
        course = draw_course(manifest["patient"], number, planted["personal"], planted["seed"])
        yield [scan._replace(modality=image.modality) for scan in anatomy.visits(course, names)]


def _of_one_modality(series: pd.DataFrame, wanted: str | None) -> pd.DataFrame:
    found = sorted(set(series.modality))
    if wanted is None and len(found) < 2:
        return series
    chosen = series[series.modality.str.casefold() == (wanted or "").strip().casefold()]
    if wanted is None or chosen.empty:
        raise InputError(
            "Set forecast.cohort.planted.modality to one of the modalities that have lesions in this cohort: "
            f"{', '.join(found) or 'there is none'}."
        )
    return chosen


def _around_the_lesion(image: Image, mask_store: Path) -> tuple[Volume, np.ndarray]:
    """The image near the largest connected lesion that any reader outlined, and that lesion."""
    mask, volume = open_mask(mask_store, image), volume_of(image)
    lesion = largest_part(mask.lesion_voxels().reshape(volume.values.shape))
    voxels, margin = (
        np.argwhere(lesion),
        np.ceil(_MARGIN_MM / np.linalg.norm(volume.steps, axis=1)).astype(int),
    )
    start = np.maximum(voxels.min(axis=0) - margin, 0)
    box = tuple(map(slice, start, voxels.max(axis=0) + margin + 1))
    return replace(volume, values=volume.values[box], origin=volume.origin + start @ volume.steps), lesion[
        box
    ]
