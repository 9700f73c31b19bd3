"""The body in a CT slice, from the image alone.

The recipe is fixed, and no setting changes it: a larger mask would raise the AUROC inside it for free.
"""

import numpy as np
from scipy import ndimage

from lesionprobe.anatomy.scans import SIZE
from lesionprobe.imaging.view import View

AIR_HU = -1000.0
THRESHOLD_HU = -400.0


def upright_hu(hu: np.ndarray, view: View) -> np.ndarray:
    """A source slice as a square (512, 512), padded with air."""
    return view.picture(np.maximum(hu, AIR_HU), SIZE, fill=AIR_HU)


def body_in(square: np.ndarray) -> np.ndarray:
    """The boolean mask of a square from `upright_hu`. Morphology uses four neighbours."""
    return fill_holes(ndimage.binary_opening(square > THRESHOLD_HU, iterations=3))


def fill_holes(mask: np.ndarray) -> np.ndarray:
    # One labelling is several times faster than scipy's repeated dilation, with the same result.
    background, _ = ndimage.label(np.pad(~mask, 1, constant_values=True))
    return background[1:-1, 1:-1] != background[0, 0]
