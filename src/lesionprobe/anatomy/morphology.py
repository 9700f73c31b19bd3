"""Steps on boolean squares that several anatomies' regions share."""

import numpy as np
from scipy import ndimage


def shrunk(picture: np.ndarray, side: int) -> np.ndarray:
    """The means of a square's cells, float32 (side, side). `side` must divide the square's."""
    cell = len(picture) // side
    return picture.reshape(side, cell, side, cell).sum(axis=1, dtype=np.float32).sum(axis=2) / cell**2


def grown(mask: np.ndarray, cells: int) -> np.ndarray:
    """`mask` dilated by an octagon of that radius."""
    square = ndimage.maximum_filter(mask, 2 * (cells // 2) + 1)
    return ndimage.binary_dilation(square, iterations=cells - cells // 2)


def large_parts(mask: np.ndarray, share: float, least: float) -> np.ndarray:
    """The connected parts with at least `share` of the largest one's area, and `least` of the square's.

    >>> large_parts(np.array([[1, 1, 1, 0, 1]], bool), 0.5, 0).astype(int).tolist()
    [[1, 1, 1, 0, 0]]
    """
    labels, _ = ndimage.label(mask)
    areas = np.bincount(labels.ravel())
    areas[0] = 0
    return (areas >= max(share * areas.max(), least * mask.size, 1))[labels]
