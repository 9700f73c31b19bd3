"""Carry a lesion's outline from one slice of a volume to its neighbours."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
from scipy import ndimage

from lesionprobe.detection.refiner.boxes import outline_in_box
from lesionprobe.detection.refiner.protocol import Refiner
from lesionprobe.detection.refiner.windows import Squares
from lesionprobe.imaging.images import Image

_CONTRAST, _OVERLAP = 0.5, 0.4  # the least share of the first slice's contrast, and Dice with the last slice
_REACH = 1.0  # of the lesion's width, in each direction
_MOST = 40  # slices in each direction


def carried(
    refiner: Refiner, image: Image, squares: Squares, row: int, outline: np.ndarray
) -> Iterator[tuple[int, np.ndarray]]:
    """Other slices and their bool outlines (rows, columns), each from the box of the one before.

    A refiner finds something in any box. So it stops where that no longer stands out as the lesion did.
    """
    first = _contrast(image.read(row), outline)
    width = (np.ptp(np.argwhere(outline), axis=0) + 1) * image.grid.spacing
    near = np.abs(image.grid.positions - image.grid.positions[row]) <= (
        _REACH * width.max() if image.stepped else np.inf
    )
    for indices in (range(row + 1, len(near)), range(row - 1, -1, -1)):
        last = outline
        for index in islice(filter(near.__getitem__, indices), _MOST):
            found, _ = outline_in_box(refiner, squares, index, last)
            if 2 * (found & last).sum() < _OVERLAP * (found.sum() + last.sum()):
                break
            if _contrast(image.read(index), found) * np.sign(first) <= _CONTRAST * abs(first):
                break
            yield index, (last := found)


def _contrast(values: np.ndarray, outline: np.ndarray) -> float:
    """The median within an outline, less that of a ring around it."""
    ring = ndimage.binary_dilation(outline, iterations=max(round(outline.sum() ** 0.5 / 4), 2)) & ~outline
    return float(np.median(values[outline]) - np.median(values[ring])) if ring.any() else 0.0
