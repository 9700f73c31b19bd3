"""The scans of a cohort that a detector, and its control, are fitted on."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path

from lesionprobe.anatomy.checks import refusal_of
from lesionprobe.anatomy.chest.chest_anatomy import Chest
from lesionprobe.anatomy.cohort_sample import sampled_images
from lesionprobe.anatomy.protocol import Anatomy
from lesionprobe.imaging.images import Image

_SLICES_A_SCAN = 5


def fitting_images(index: str | Path, stores: Mapping[str, Path], count: int) -> list[Image]:
    """`choose_images` of chest CT. `stores` are those of the cohort's `index`."""
    entries = json.loads(Path(index).read_text(encoding="utf-8"))["series"]
    return choose_images([entry["series"] for entry in entries], stores, count, Chest())


def choose_images(
    ids: Iterable[str], stores: Mapping[str, Path], count: int, anatomy: Anatomy
) -> list[Image]:
    """One series each of up to `count` patients, from those of `ids` that the anatomy accepts.

    A few single pictures show too little, so for a 2D anatomy it takes five times as many.
    """
    chosen: dict[str, Image] = {}
    for image in sampled_images(ids, stores, "detect"):
        slices = sum(one.grid.shape[0] for one in chosen.values())
        if len(chosen) >= count and (anatomy.traits.in_3d or slices >= _SLICES_A_SCAN * count):
            break
        is_blank = image.intensity_range[0] == image.intensity_range[1]  # It would take no implant.
        if image.patient not in chosen and not is_blank and not refusal_of(anatomy, image):
            chosen[image.patient] = image
    return [chosen[patient] for patient in sorted(chosen)]
