"""Body and lung masks of a CT slice, from the image alone.

The recipe is fixed, and no setting changes it: a larger mask would raise the AUROC inside it for free.
"""

import numpy as np
from scipy import ndimage

from lesionprobe.anatomy.body import AIR_HU, THRESHOLD_HU, body_in, fill_holes, upright_hu
from lesionprobe.anatomy.scans import SIZE
from lesionprobe.imaging.view import View

__all__ = ["AIR_HU", "SIZE", "THRESHOLD_HU", "body_and_lung", "fill_holes"]


def body_and_lung(hu: np.ndarray, view: View) -> tuple[np.ndarray, np.ndarray]:
    """Two upright boolean masks (512, 512) of a source slice in HU. Morphology uses four neighbours."""
    square = upright_hu(hu, view)
    body = body_in(square)
    air = ndimage.binary_opening(body & (square < THRESHOLD_HU), iterations=2)
    return body, fill_holes(ndimage.binary_closing(air, iterations=8))
