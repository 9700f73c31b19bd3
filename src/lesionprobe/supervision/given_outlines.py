"""The outline that a user's mask gives: the mask itself, or what the refiner finds in its boxes."""

import numpy as np
from scipy import ndimage

from lesionprobe.anatomy.slices import Limits
from lesionprobe.detection.prediction import BOX, MANUAL, Given
from lesionprobe.detection.refiner.boxes import outline_in_box
from lesionprobe.detection.refiner.protocol import Refiner
from lesionprobe.detection.refiner.windows import Squares
from lesionprobe.imaging.images import Image
from lesionprobe.imaging.masks import Mask


def given_outline(image: Image, mask: Mask, limits: Limits, refiner: Refiner | None) -> Given:
    """What any reader has outlined. A mask with boxes needs the `refiner`.

    A box in which it finds nothing stays whole, with a confidence of 0, so that no lesion is lost.
    """
    if not mask.boxed:
        return Given(mask.lesion_voxels(), MANUAL, 1.0)
    assert refiner
    outline, squares, qualities = np.zeros(image.grid.shape, bool), Squares(image, limits), []
    for annotation in (one for one in mask.annotations if one.is_lesion):
        voxels = mask.voxels(annotation)
        if not annotation.is_box:
            outline[*voxels.T] = True
            continue
        for index in np.unique(voxels[:, 0]).tolist():
            filled = np.zeros(image.grid.shape[1:], bool)
            filled[*voxels[voxels[:, 0] == index, 1:].T] = True
            boxes, count = ndimage.label(filled)
            for box in (boxes == number for number in range(1, count + 1)):
                found, quality = outline_in_box(refiner, squares, index, box)
                outline[index] |= found if found.any() else box
                qualities.append(quality * found.any())
    return Given(outline, BOX, float(min(qualities, default=1)))
