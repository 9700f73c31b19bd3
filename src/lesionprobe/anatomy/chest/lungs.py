"""Body and lung masks of a CT slice, from the image alone.

The recipe is fixed, and no setting changes it: a larger mask would raise the AUROC inside it for free.
"""

import numpy as np
from scipy import ndimage

from lesionprobe.imaging.view import View

SIZE = 512
AIR_HU = -1000.0
THRESHOLD_HU = -400.0


def body_and_lung(hu: np.ndarray, view: View) -> tuple[np.ndarray, np.ndarray]:
    """Two upright boolean masks (512, 512) of a source slice in HU. Morphology uses four neighbours."""
    square = view.picture(np.maximum(hu, AIR_HU), SIZE, fill=AIR_HU)
    body = fill_holes(ndimage.binary_opening(square > THRESHOLD_HU, iterations=3))
    air = ndimage.binary_opening(body & (square < THRESHOLD_HU), iterations=2)
    return body, fill_holes(ndimage.binary_closing(air, iterations=8))


def fill_holes(mask: np.ndarray) -> np.ndarray:
    # One labelling is several times faster than scipy's repeated dilation, with the same result.
    background, _ = ndimage.label(np.pad(~mask, 1, constant_values=True))
    return background[1:-1, 1:-1] != background[0, 0]
