"""The size and contrast of each lesion in a slice, by one ruler for real lesions and for implants."""

from itertools import pairwise

import numpy as np
from scipy import ndimage, sparse

from lesionprobe.imaging.view import View

MEASURES = ("lesion", "size", "contrast")
# Where one class ends and the next begins. A size is in patches, and a contrast is on the scale 0 to 1.
CUTS = {"size": (1, 2, 4), "contrast": (0.15, 0.3)}


def measure_lesions(picture: np.ndarray, mask: np.ndarray, view: View, grid: int) -> dict[str, np.ndarray]:
    """`MEASURES` of the lesion that touches each patch: float32 (grid²,), and NaN where there is none.

    `picture`, from 0 to 1, and the boolean `mask` are a source slice (rows, columns). A lesion is a connected
    part of the mask, and parts that share a patch are one. `lesion` numbers them. `size` is the diameter, in
    patches, of a circle of the same area. `contrast` is how far the median brightness is from that of a
    ring half a radius wide.

    >>> mask = np.pad(np.ones((4, 4), bool), (0, 12))
    >>> found = measure_lesions(0.1 + 0.5 * mask, mask, View((16, 16)), 4)
    >>> [round(float(found[name][0]), 2) for name in MEASURES]
    [0.0, 1.13, 0.5]
    """
    found = {name: np.full(grid**2, np.nan, np.float32) for name in MEASURES}
    parts, count = ndimage.label(mask, np.ones((3, 3)))
    if not count:
        return found
    shares = np.array([view.coverage(parts == part, grid).ravel() for part in range(1, count + 1)])
    touched = sparse.csr_array(shares > 0)
    _, lesion_of = sparse.csgraph.connected_components(touched @ touched.T)
    for lesion in np.unique(lesion_of):
        share, own = shares[lesion_of == lesion].sum(axis=0), np.r_[False, lesion_of == lesion][parts]
        values = lesion, 2 * np.sqrt(share.sum() / np.pi), _contrast(picture, own, mask)
        for name, value in zip(MEASURES, values, strict=True):
            found[name][share > 0] = value
    return found


def classes_of(measure: str, values: np.ndarray) -> dict[str, np.ndarray]:
    """For each class of `size` or `contrast`, smallest first, which of `values` are in it.

    >>> list(classes_of("size", np.zeros(1)))
    ['under 1', '1 to 2', '2 to 4', '4 or more']
    """
    cuts = CUTS[measure]
    names = [f"under {cuts[0]}", *(f"{low} to {high}" for low, high in pairwise(cuts)), f"{cuts[-1]} or more"]
    limits = pairwise([0, *cuts, np.inf])
    return {name: (low <= values) & (values < high) for name, (low, high) in zip(names, limits, strict=True)}


def _contrast(picture: np.ndarray, own: np.ndarray, mask: np.ndarray) -> float:
    reach = max(round(np.sqrt(own.sum() / np.pi) / 2), 2)
    box = tuple(np.s_[max(at.min() - reach, 0) : at.max() + reach + 1] for at in own.nonzero())
    ring = (ndimage.distance_transform_edt(~own[box]) <= reach) & ~mask[box]
    return abs(float(np.median(picture[own]) - np.median(picture[box][ring]))) if ring.any() else np.nan
