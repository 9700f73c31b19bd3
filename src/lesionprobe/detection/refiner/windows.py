"""What a refiner is shown: a square window on an upright slice, as close as the lesion's size allows.

Boxes and windows are in shares of the side of the upright square that covers the whole slice.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import torch
from scipy import ndimage

from lesionprobe.anatomy.slices import Limits
from lesionprobe.detection.features import resampled
from lesionprobe.detection.refiner.protocol import Box
from lesionprobe.imaging.channels import adapted
from lesionprobe.imaging.images import Image
from lesionprobe.imaging.view import View

_SIDES = (0.0625, 0.09, 0.125, 0.18, 0.25, 0.35, 0.5)
_ROOM = 2.1  # A window is at least this many times as wide as its lesion.
_PLACES = 6  # a side. A window moves in steps, so that much the same box finds its picture encoded.
_SMALL, _LARGE, _LARGEST = 256, 512, 1024  # px
_SPECK = 0.1  # of an outline's area


class Window(NamedTuple):
    top: float
    left: float
    side: float

    @classmethod
    def around(cls, box: Box, width: float = 0) -> Self:
        """With room for the `box`, and for a lesion of that `width`.

        >>> Window.around((0.1, 0.1, 0.2, 0.2)), Window.around((0.1, 0.1, 0.2, 0.2), width=0.3).side
        (Window(top=0.04166666666666666, left=0.04166666666666666, side=0.25), 1.0)
        """
        needed = _ROOM * max(box[2] - box[0], box[3] - box[1], width)
        side = next((side for side in _SIDES if side >= needed), 1.0)
        centres = (
            round((box[axis] + box[axis + 2]) / 2 / side * _PLACES) * side / _PLACES for axis in (0, 1)
        )
        top, left = (min(max(centre - side / 2, 0.0), 1 - side) for centre in centres)
        return cls(top, left, side)

    def cut(self, squares: np.ndarray, size: int) -> np.ndarray:
        """float32 (n, size, size) from squares (n, side, side) that cover the whole slice."""
        return resampled(torch.from_numpy(squares), self, size).numpy()

    def paste(self, square: np.ndarray, size: int) -> np.ndarray:
        """The inverse of `cut` for one square, with 0 around the window."""
        whole = Window(-self.top / self.side, -self.left / self.side, 1 / self.side).cut(square[None], size)[
            0
        ]
        centres = (np.arange(size) + 0.5) / size
        down, right = (np.abs(centres - start - self.side / 2) < self.side / 2 for start in self[:2])
        return whole * np.outer(down, right)


class Squares:
    """The slices `indices` of an image, or all, as upright squares of `size` px: about the image's own."""

    def __init__(self, image: Image, limits: Limits, indices: Sequence[int] | None = None) -> None:
        self.view, self._image, self._limits = View.of(image.grid), image, limits
        self._indices = range(image.grid.shape[0]) if indices is None else indices
        self.size = min(max(*self.view.shape, _SMALL), _LARGEST)
        self._latest: tuple[int, np.ndarray] | None = None
        self._shown: tuple[int, Window, np.ndarray] | None = None

    def picture(self, row: int, window: Window) -> np.ndarray:
        """float32 (px, px, 3) from 0 to 1. Of several sequences it shows the first, as a person sees it."""
        if not (shown := self._shown) or shown[:2] != (row, window):
            planes = window.cut(
                self._planes(row), _LARGE if window.side == 1 and self.size > _SMALL else _SMALL
            )
            self._shown = shown = (
                row,
                window,
                np.dstack(list(np.rint(planes).astype(np.uint8)) * (3 // len(planes))),
            )
        return shown[2] / np.float32(255)

    def _planes(self, row: int) -> np.ndarray:
        if not (latest := self._latest) or latest[0] != row:
            values = adapted(self._image, int(self._indices[row]), self._limits, not self._image.sequences)
            planes = np.moveaxis(np.atleast_3d(self.view.picture(values, self.size)), 2, 0)
            self._latest = latest = row, np.rint(255 * planes).astype(np.uint8)
        return latest[1]


def box_of(outline: np.ndarray) -> Box:
    """Of a bool square that is not empty."""
    rows, columns = (np.flatnonzero(outline.any(axis=axis)) for axis in (1, 0))
    top, left, bottom, right = np.array([rows[0], columns[0], rows[-1] + 1, columns[-1] + 1]) / len(outline)
    return float(top), float(left), float(bottom), float(right)


def without_specks(values: np.ndarray, cut: float) -> np.ndarray:
    """A soft outline (side, side), whose small islands above the `cut` are dropped and small holes filled."""
    values, least = values.copy(), _SPECK * (values > cut).sum()
    islands = ndimage.label(values > cut)[0]
    sizes = np.bincount(islands.ravel())
    values[(islands > 0) & (sizes < min(least, sizes[1:].max(initial=0)))[islands]] = 0
    holes = ndimage.label(ndimage.binary_fill_holes(values > cut) & (values <= cut))[0]
    values[(holes > 0) & (np.bincount(holes.ravel()) < least)[holes]] = 1
    return values
