"""The one geometric path from a source slice to what a backbone sees, for images and masks alike."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from lesionprobe.imaging.geometry import Grid

# For a sagittal, a coronal and an axial plane: the LPS directions of the picture's right and down.
_STANDARD = (((0, 1, 0), (0, 0, -1)), ((1, 0, 0), (0, 0, -1)), ((1, 0, 0), (0, 1, 0)))


@dataclass(frozen=True)
class View:
    """Turns a slice to radiological orientation and centres it in a square, true to its proportions in mm.

    An axial slice then has the patient's left on the right and the back at the bottom. Turning is by flips
    and transposition only, so an oblique slice takes the nearest such orientation. `shape` (pixels) and
    `spacing` (mm) are those of the turned slice, as (down, right).
    """

    shape: tuple[int, int]
    spacing: tuple[float, float] = (1.0, 1.0)
    transpose: bool = False
    flip_down: bool = False
    flip_right: bool = False

    @classmethod
    def of(cls, grid: Grid) -> Self:
        right, down = np.array(_STANDARD[int(np.argmax(np.abs(grid.normal)))])
        axes = [
            (grid.rows, grid.spacing[0], np.asarray(grid.column_direction)),
            (grid.columns, grid.spacing[1], np.asarray(grid.row_direction)),
        ]
        transpose = bool(abs(axes[0][2] @ right) > abs(axes[1][2] @ right))
        (height, down_mm, along_down), (width, right_mm, along_right) = axes[::-1] if transpose else axes
        flips = bool(along_down @ down < 0), bool(along_right @ right < 0)
        return cls((height, width), (down_mm, right_mm), transpose, *flips)

    @property
    def side_mm(self) -> float:
        return max(count * step for count, step in zip(self.shape, self.spacing, strict=True))

    def upright(self, values: np.ndarray) -> np.ndarray:
        """A source slice (rows, columns) in the standard orientation, not resampled."""
        turned = values.swapaxes(0, 1) if self.transpose else values
        return turned[:: -1 if self.flip_down else 1, :: -1 if self.flip_right else 1]

    def as_stored(self, upright: np.ndarray) -> np.ndarray:
        """The inverse of `upright`."""
        turned = upright[:: -1 if self.flip_down else 1, :: -1 if self.flip_right else 1]
        return turned.T if self.transpose else turned

    def in_square(self, places: np.ndarray) -> np.ndarray:
        """(..., 2), down and right: from pixels of the upright slice to shares of the square's side.

        >>> View((2, 4)).in_square(np.array([0, 4])).tolist()
        [0.25, 1.0]
        """
        return 0.5 + (places - np.array(self.shape) / 2) * self.spacing / self.side_mm

    def picture(self, values: np.ndarray, size: int, fill: float = 0.0) -> np.ndarray:
        """A source slice as float32 (size, size): bilinear, antialiased, with `fill` beyond its edges.

        A last axis of colours is kept.
        """
        square = np.asarray(self.upright(values), dtype=np.float32)
        down, right = (_interpolation(self, axis, size) for axis in (0, 1))
        for weights in (down, right):  # Each pass resamples the rows, and turns the columns into rows.
            square = (
                (weights @ square.reshape(len(square), -1)).reshape(size, *square.shape[1:]).swapaxes(0, 1)
            )
        square[np.diff(down.indptr) == 0] = square[:, np.diff(right.indptr) == 0] = fill
        return np.ascontiguousarray(square)

    def coverage(self, mask: np.ndarray, grid: int) -> np.ndarray:
        """The exact share of each patch's area, (grid, grid), that a source mask covers.

        The areas are intersected, not resampled, so a lesion of one voxel is never lost.
        """
        turned = self.upright(mask)
        rows, columns = (np.flatnonzero(turned.any(axis=axis)) for axis in (1, 0))  # A lesion is small.
        covered = turned[np.ix_(rows, columns)].astype(np.float64)
        return self._overlap(0, grid, rows) @ covered @ self._overlap(1, grid, columns).T

    def unpadded(self, grid: int) -> np.ndarray:
        """bool (grid, grid): False for a patch that holds nothing but padding.

        >>> View((2, 4)).unpadded(4)[:, 0].tolist()
        [False, True, True, False]
        """
        down, right = (self._overlap(axis, grid, np.arange(self.shape[axis])).any(axis=1) for axis in (0, 1))
        return np.outer(down, right)

    def restore(self, square: np.ndarray, smooth: bool = True) -> np.ndarray:
        """An upright square back on the source slice (rows, columns): bilinear, or by the nearest cell."""
        for axis in (0, 1):
            edges = self._edges(axis, square.shape[axis])
            places = np.interp(
                np.arange(self.shape[axis]) + 0.5, (edges[:-1] + edges[1:]) / 2, range(len(edges) - 1)
            )
            if smooth:
                share = np.expand_dims(places % 1, 1 - axis).astype(np.float32)
                before, after = (square.take(side(places).astype(int), axis) for side in (np.floor, np.ceil))
                square = before * (1 - share) + after * share
            else:
                square = square.take(np.rint(places).astype(int), axis)
        return self.as_stored(square)

    def _edges(self, axis: int, cells: int) -> np.ndarray:
        """Edges of the square's cells along an axis, in pixels from the slice's first edge."""
        return self.shape[axis] / 2 + np.linspace(-0.5, 0.5, cells + 1) * self.side_mm / self.spacing[axis]

    def _overlap(self, axis: int, cells: int, starts: np.ndarray) -> np.ndarray:
        edges = self._edges(axis, cells)
        lengths = np.minimum(edges[1:, None], starts + 1) - np.maximum(edges[:-1, None], starts)
        # Rounding must not make a pixel touch the patch next to it.
        return np.where(lengths > 1e-6, lengths, 0) / (edges[1] - edges[0])


@lru_cache(64)
def _interpolation(view: View, axis: int, cells: int) -> csr_array:
    """(cells, pixels): the weights of the few source pixels that reach each cell."""
    edges, count = view._edges(axis, cells), view.shape[axis]
    centres = (edges[:-1, None] + edges[1:, None]) / 2
    reach = max(edges[1] - edges[0], 1.0)
    sources = np.floor(centres - reach + 0.5).astype(int) + np.arange(math.ceil(2 * reach))
    weights = np.maximum(1 - np.abs(sources + 0.5 - centres) / reach, 0)
    weights *= (centres >= 0) & (centres <= count) & (sources >= 0) & (sources < count)
    weights /= np.maximum(weights.sum(axis=1, keepdims=True), 1e-12)
    used = weights > 0
    return csr_array((weights[used].astype(np.float32), (used.nonzero()[0], sources[used])), (cells, count))


def brightness(values: np.ndarray, limits: tuple[float, float], inverted: bool = False) -> np.ndarray:
    """Intensities from 0 at the lower limit to 1 at the upper, or the other way round if `inverted`.

    >>> brightness(np.array([-5, 25, 200]), (0, 100), inverted=True).tolist()
    [1.0, 0.75, 0.0]
    """
    low, high = limits
    scaled = (np.clip(values, low, high) - low) / (high - low)
    return 1 - scaled if inverted else scaled


def square_coverage(mask: np.ndarray, grid: int) -> np.ndarray:
    """`View.coverage` of a mask that is already an upright square."""
    return View((len(mask), len(mask))).coverage(mask, grid)
