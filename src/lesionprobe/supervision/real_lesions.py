"""A user's outlines in volumes, for the 3D networks to learn from."""

from collections.abc import Collection, Mapping
from functools import partial

import numpy as np

from lesionprobe.anatomy.checks import refusal_of
from lesionprobe.anatomy.protocol import Anatomy
from lesionprobe.anatomy.scans import is_crop, is_whole
from lesionprobe.detection.networks.ensemble import Outlined
from lesionprobe.detection.postprocessing.outlines import dense_part
from lesionprobe.detection.recipes import recipe_of
from lesionprobe.files.storage import Source, open_store
from lesionprobe.imaging.images import KIND, Image
from lesionprobe.imaging.masks import open_mask


def teaches_as_crop(anatomy: Anatomy, image: Image) -> bool:
    """Whether it is a CT that was cut out around a lesion, and the anatomy has networks to learn from it."""
    return recipe_of(anatomy.traits).networks and image.modality == "CT" and image.sized and is_crop(image)


def outlined_volumes(
    anatomy: Anatomy, patients: Collection[str], images: Mapping[str, Source], masks: Mapping[str, Source]
) -> list[Outlined]:
    """Those `patients`' whole scans and crops, in the order of their checksums. No mask is opened yet.

    `images` and `masks` are stores by series, and `masks` only those of series whose lesions are known.
    """
    found, wanted = [], set(patients)
    for series in masks if wanted and recipe_of(anatomy.traits).networks else ():
        if (store := open_store(images[series], KIND)).attrs["status"] != "ok":
            continue
        if (image := Image(store)).patient not in wanted or not is_whole(image):
            continue
        if teaches_as_crop(anatomy, image) or not refusal_of(anatomy, image):
            found.append(Outlined(image, partial(_outline, image, masks[series], anatomy.traits.background)))
    return sorted(found, key=lambda one: one.image.checksum)


def _outline(image: Image, source: Source, background: float | None) -> np.ndarray:
    """What any reader has outlined. Of a box, that is its dense part."""
    mask, outline = open_mask(source, image), np.zeros(image.grid.shape, bool)
    for annotation in (one for one in mask.annotations if one.is_lesion and one.voxels):
        voxels = mask.voxels(annotation)
        if annotation.is_box and background is not None:
            planes = {index: image.read(index) for index in np.unique(voxels[:, 0]).tolist()}
            voxels = voxels[
                dense_part(np.array([planes[at][row, column] for at, row, column in voxels]), background)
            ]
        outline[*voxels.T] = True
    return outline
