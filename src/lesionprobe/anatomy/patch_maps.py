"""An anatomy's regions and controls on a grid of patches."""

from typing import NamedTuple

import numpy as np

from lesionprobe.anatomy.checks import controls_of, regions_of
from lesionprobe.anatomy.protocol import Anatomy
from lesionprobe.anatomy.slices import Slice
from lesionprobe.imaging.view import square_coverage


class PatchMaps(NamedTuple):
    """Each is float (grid, grid), in the anatomy's order: a patch's share of a region, and its scores."""

    regions: dict[str, np.ndarray]
    controls: dict[str, np.ndarray]


def patch_maps(anatomy: Anatomy, slice: Slice, grid: int) -> PatchMaps:
    regions = regions_of(anatomy, slice)
    both = regions, controls_of(anatomy, slice, regions)
    return PatchMaps(*({name: on_patches(one, grid) for name, one in maps.items()} for maps in both))


def on_patches(square: np.ndarray, grid: int) -> np.ndarray:
    """(grid, grid): each patch's share of a boolean square, or its maximum of any other.

    >>> on_patches(np.eye(4, dtype=bool), 2).tolist(), on_patches(np.eye(4), 2).tolist()
    ([[0.5, 0.0], [0.0, 0.5]], [[1.0, 0.0], [0.0, 1.0]])
    """
    if square.dtype == bool:
        return square_coverage(square, grid)
    starts = np.arange(grid) * len(square) // grid
    return np.maximum.reduceat(np.maximum.reduceat(square, starts, axis=0), starts, axis=1).astype(float)
