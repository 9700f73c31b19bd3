"""The head in an MR slice, and the brain tissue in it, from the image alone.

The recipe is fixed, and no setting changes it: a larger mask would raise the AUROC inside it for free.
"""

import numpy as np
from scipy import ndimage

from lesionprobe.anatomy.body import fill_holes
from lesionprobe.anatomy.morphology import grown, large_parts

_GAP = 4  # cells: half of the widest gap in the scalp that is bridged
_LEAST_HEAD = 0.08  # of the picture: a smaller head is the scalp at the crown
_LEAST_BRAIN = 0.16  # of the head


def head_in(small: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """bool (128, 128), from a picture of that shape from 0 to 1, and where it is no padding.

    The head is what differs from the picture's rim, with its holes filled. A blank slice has none.
    """
    if not inside.any():
        return inside
    smooth = ndimage.uniform_filter(small, 3)
    rim = inside & ~ndimage.binary_erosion(inside, iterations=3)
    # Registration leaves a rim of zeros around the noise, and z-scores leave air brighter than fluid.
    air = max(np.median(small[rim]), np.quantile(small[inside], 0.15))
    contrast = np.abs(smooth - air) * inside
    high = np.quantile(contrast, 0.99)
    # Air that a bias correction has brightened holds nothing as bright as the head.
    lit = ndimage.binary_propagation(contrast > max(0.1, 0.5 * high), mask=contrast > max(0.06, 0.12 * high))
    lit = large_parts(lit, 0.02, 0.002)
    closed = ~grown(~fill_holes(grown(np.pad(lit, _GAP + 1), _GAP)), _GAP)
    return closed[_GAP + 1 : -_GAP - 1, _GAP + 1 : -_GAP - 1] & inside


def tissue_in(small: np.ndarray, head: np.ndarray) -> tuple[np.ndarray, float]:
    """Where a glioma could grow, as bool (128, 128), and the usual brightness there.

    That is wide, even tissue which reaches deep into the head. Scalp is too thin for it, and face and neck
    are too uneven. It errs on the small side and leaves out real lesions, so it is no region.
    """
    if head.mean() < _LEAST_HEAD:
        return np.zeros_like(head), 0.0
    depth = ndimage.distance_transform_edt(np.pad(head, 1))[1:-1, 1:-1]
    deep = depth > 0.5 * depth.max()
    level = float(np.median(small[deep]))
    even = head & (small > 0.72 * level) & (small < 1.3 * level)
    core = grown(~grown(~even, 2), 1)
    core = large_parts(ndimage.binary_propagation(core & deep, mask=core), 0.1, 0)
    if core.sum() < _LEAST_BRAIN * head.sum():
        return np.zeros_like(head), level
    # The dark skull stops the growth.
    tissue = ndimage.binary_dilation(
        core, iterations=5, mask=head & (small > 0.65 * level) & (small < 1.5 * level)
    )
    return ~grown(~grown(tissue, 2), 2) & head, float(np.median(small[core]))
