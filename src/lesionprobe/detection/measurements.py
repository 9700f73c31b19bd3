"""The size of what is outlined in one image, in the units that are known."""

import math
from typing import Any

import numpy as np
from scipy import ndimage
from scipy.spatial import ConvexHull, distance

from lesionprobe.imaging.geometry import slice_widths
from lesionprobe.imaging.images import Image

MEASUREMENTS = "measurements.tsv"
SIZES = ["lesions", "pixels", "area_mm2", "volume_ml", "longest_mm"]
_EDGES = np.array([(0.5, 0), (-0.5, 0), (0, 0.5), (0, -0.5)])


def lesions_of(outline: np.ndarray) -> list[np.ndarray]:
    """The voxels (n, 3) of each part of a bool outline (slices, rows, columns). A shared corner joins two."""
    voxels = np.argwhere(outline)
    if not len(voxels):
        return []
    box = tuple(map(slice, voxels.min(axis=0), voxels.max(axis=0) + 1))
    numbers = ndimage.label(outline[box], np.ones((3, 3, 3)))[0][outline[box]]
    return [voxels[places] for places in ndimage.value_indices(numbers).values()]


def sizes_of(image: Image, outline: np.ndarray) -> dict[str, Any]:
    """The `SIZES` of a bool outline (slices, rows, columns), with NaN where the unit is not known.

    `area_mm2` is for a single slice and `volume_ml` for several. `longest_mm` is the longest distance across
    one lesion within one slice, between the middles of its pixels' edges.
    """
    lesions, counts = lesions_of(outline), np.count_nonzero(outline, axis=(1, 2))
    sizes = dict.fromkeys(SIZES, math.nan) | {"lesions": len(lesions), "pixels": int(counts.sum())}
    if not image.sized:
        return sizes
    grid = image.grid
    sizes["longest_mm"] = max((_longest(voxels, grid.spacing) for voxels in lesions), default=0.0)
    if len(outline) == 1:
        sizes["area_mm2"] = float(counts[0] * math.prod(grid.spacing))
    elif image.stepped:
        sizes["volume_ml"] = (
            float(slice_widths(grid, image.thickness_mm) @ counts) * math.prod(grid.spacing) / 1000
        )
    return sizes


def _longest(voxels: np.ndarray, spacing: tuple[float, ...]) -> float:
    lengths = []
    for own in np.split(voxels[:, 1:], 1 + np.flatnonzero(np.diff(voxels[:, 0]))):
        turns = np.diff(own[:, 0]) != 0  # Only the first and last pixel of a row can be a corner.
        ends = own[np.r_[True, turns] | np.r_[turns, True]]
        points = (ends[:, None] + _EDGES).reshape(-1, 2) * spacing
        lengths.append(distance.pdist(points[ConvexHull(points).vertices]).max())
    return float(max(lengths))
