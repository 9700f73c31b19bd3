"""Turn the closed contours of one slice into pixels. Nothing here knows a file format."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

_ON_PATH = 0.01  # In pixels. Files round their coordinates, so a centre this near to a path lies on it.


class Filled(NamedTuple):
    """`pixels` are bool (rows, columns). `crossed` says that overlapping contours were united."""

    pixels: np.ndarray
    crossed: bool


def fill_contours(contours: Sequence[np.ndarray], shape: tuple[int, int], xor: bool = False) -> Filled:
    """The pixels whose centres lie inside the contours, or on their paths.

    Each contour is (n, 2) rows and columns, where whole numbers are pixel centres. One within another is a
    hole, and one within that an island. Contours that only overlap are united, unless `xor` is set.

    >>> square = np.array([[0.5, 0.5], [0.5, 3.5], [3.5, 3.5], [3.5, 0.5]])
    >>> int(fill_contours([square, square / 3 + 4 / 3], (5, 5)).pixels.sum())
    8
    """
    pixels = np.zeros(shape, bool)
    # Only the box around the contours is worked on, since a lesion is small.
    points = np.concatenate(contours)
    low = np.floor(points.min(axis=0)).clip(0, shape).astype(int)
    high = (np.ceil(points.max(axis=0)) + 1).clip(0, shape).astype(int)
    box = pixels[low[0] : high[0], low[1] : high[1]]
    paths = [_path(contour - low, box.shape) for contour in contours]
    areas = [_inside(contour - low, box.shape) | path for contour, path in zip(contours, paths, strict=True)]
    crossed = False
    larger: list[np.ndarray] = []
    for area in sorted(areas, key=np.count_nonzero, reverse=True):
        if xor:
            box ^= area
            continue
        shared = [(np.count_nonzero(other & area), np.count_nonzero(other)) for other in larger]
        size = np.count_nonzero(area)
        if (size, size) in shared:  # A contour that was written twice is no hole in itself.
            continue
        crossed |= any(0 < count < size for count, _ in shared)
        box[area] = sum(count == size for count, _ in shared) % 2 == 0
        larger.append(area)
    box |= np.logical_or.reduce(paths)
    return Filled(pixels, crossed)


def _inside(contour: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """By the even-odd rule, under which the two sides of a keyhole's channel cancel."""
    start, end = contour, np.roll(contour, -1, axis=0)
    low, high = np.sort([start[:, 0], end[:, 0]], axis=0)
    rows, columns = _crossings(start, end, np.ceil(low), np.ceil(high), shape[0])
    turns = np.zeros((shape[0], shape[1] + 1), bool)
    np.logical_xor.at(turns, (rows, np.ceil(columns).clip(0, shape[1]).astype(int)), True)
    return np.logical_xor.accumulate(turns, axis=1)[:, :-1]


def _path(contour: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The centres on the contour itself. Each edge is walked along the axis on which it is longer."""
    path = np.zeros(shape, bool)
    for view, points in ((path, contour), (path.T, contour[:, ::-1])):
        following = np.roll(points, -1, axis=0)
        steep = np.abs(following - points).argmax(axis=1) == 0
        start, end = points[steep], following[steep]
        low, high = np.sort([start[:, 0], end[:, 0]], axis=0)
        first, stop = np.ceil(low - _ON_PATH), np.floor(high + _ON_PATH) + 1
        rows, columns = _crossings(start, end, first, stop, len(view))
        nearest = np.rint(columns)
        on = (np.abs(columns - nearest) <= _ON_PATH) & (nearest >= 0) & (nearest < view.shape[1])
        view[rows[on], nearest[on].astype(int)] = True
    return path


def _crossings(
    start: np.ndarray, end: np.ndarray, first: np.ndarray, stop: np.ndarray, height: int
) -> tuple[np.ndarray, np.ndarray]:
    """Row and column at which each edge meets the whole rows from its `first` to before its `stop`."""
    first, stop = (bound.clip(0, height).astype(int) for bound in (first, stop))
    counts = stop - first
    edges = np.repeat(np.arange(len(counts)), counts)
    rows = np.arange(counts.sum()) + (first - np.cumsum(counts) + counts)[edges]
    down, right = (end - start)[edges].T
    share = np.divide(rows - start[edges, 0], down, out=np.zeros(len(rows)), where=down != 0)
    return rows, start[edges, 1] + share * right
