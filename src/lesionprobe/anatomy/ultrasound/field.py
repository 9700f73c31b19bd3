"""The insonified field of a B-mode picture, from the image alone.

The recipe is fixed, and no setting changes it: a larger mask would raise the AUROC inside it for free.
"""

import numpy as np
from scipy import ndimage
from scipy.spatial import ConvexHull

from lesionprobe.anatomy.morphology import large_parts

FIELD_SIZE = 256
_BLACK = 0.008
_FLAT = 0.001
_STROKE = 7  # Text, rulers and frames are thinner than this.


def field_in(small: np.ndarray) -> np.ndarray:
    """bool (256, 256), from a picture of that shape from 0 to 1. A blank picture has none.

    It is the convex hull of the wide areas of speckle, so a black cyst or shadow stays in it.
    """
    varies = ndimage.maximum_filter(small, 3) - ndimage.minimum_filter(small, 3) > _FLAT
    echoes = ndimage.uniform_filter(((small > _BLACK) & varies).astype(np.float32), _STROKE) > 0.9
    wide = ndimage.maximum_filter(large_parts(echoes, 0.1, 0.005), _STROKE + 2)
    if not wide.any():
        return wide
    rows = np.flatnonzero(wide.any(axis=1))
    ends = wide[rows].argmax(axis=1), len(wide) - 1 - wide[rows, ::-1].argmax(axis=1)
    hull = ConvexHull(np.column_stack([np.tile(rows, 2), np.concatenate(ends)]))
    field, steps = np.ones_like(wide), np.arange(len(wide))
    for down, right, offset in hull.equations:
        field &= (down * steps + offset)[:, None] <= 1e-6 - right * steps
    return field


def depths_in(field: np.ndarray) -> np.ndarray:
    """(rows, 1): each row's depth, from 0 at the top of a `field` that is not empty to 1 at its bottom."""
    rows = np.flatnonzero(field.any(axis=1))
    return (np.arange(len(field))[:, None] - rows[0]) / (rows[-1] - rows[0] + 1)
