"""Lay a NIfTI, NRRD or PNG label map on its image."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from lesionprobe.base.errors import InputError
from lesionprobe.imaging.images import Image
from lesionprobe.imaging.masks import ORGAN_MASK, MaskSettings, Outline
from lesionprobe.ingest.manifests import MaskFile
from lesionprobe.ingest.volumes.volume_files import place_voxels, read_volume

_MOST_LABELS = 1000
_MOST_COLOURS = 16


def read_label_map(
    folder: Path, entry: MaskFile, image: Image, settings: MaskSettings
) -> tuple[list[Outline], str]:
    """A segment for each value but 0, labelled with that value, and a note of what was done to the file."""
    name, organ = entry["file"][0], entry["role"] == "organ"
    mask = read_volume(folder / name)
    if (mask.picture or image.source["picture"]) and mask.values.shape != image.grid.shape:
        raise InputError(f"its size {mask.values.shape[::-1]} is not the image's, {image.grid.shape[::-1]}")
    values, note = place_voxels(mask, image.grid, settings.tolerance_mm), ""
    found = np.unique(values[values != 0])
    if mask.picture:
        # Smoothed edges and the colours of a picture are no segments.
        smoothed = len(found) > _MOST_COLOURS
        values = values >= settings.fractional_threshold * found.max() if smoothed else values != 0
        note = (
            f"it has {len(found)} shades, read at {settings.fractional_threshold} of the brightest" * smoothed
        )
    elif (found % 1).any():
        if not settings.fractional_threshold <= found.max() <= 1 or found.min() < 0:
            raise InputError(
                f"its values ({found.min():g} to {found.max():g}) are neither whole labels, nor shares from "
                "0 to 1 that reach cohort.fractional_threshold"
            )
        values = values >= settings.fractional_threshold
        note = f"read at {settings.fractional_threshold} and above"
    elif len(found) > _MOST_LABELS or found.min(initial=0) < 0:
        raise InputError(
            f"it has {len(found)} values from {found.min():g} up. Is it an image, and not a mask?"
        )
    return list(_segments(name, values != 0 if organ else values, organ)), note


def _segments(name: str, values: np.ndarray, organ: bool) -> Iterator[Outline]:
    labels = np.unique(values[values != 0])
    for label in labels.astype(int).tolist():
        outline = Outline(name, label, ORGAN_MASK if organ else str(label))
        inside = values == label
        for index in np.flatnonzero(inside.any(axis=(1, 2))).tolist():
            outline.add(index, inside[index])
        yield outline
