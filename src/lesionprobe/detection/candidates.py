"""From a map of scores to ranked candidates on the source's own grid."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from lesionprobe.anatomy.chest.chest_anatomy import Chest
from lesionprobe.anatomy.protocol import Traits
from lesionprobe.detection.outlines import dense_part
from lesionprobe.detection.peaks import merge_peaks
from lesionprobe.imaging.geometry import slice_widths
from lesionprobe.imaging.images import Image
from lesionprobe.imaging.view import View

TABLE = "candidates.tsv"
POSITION = ["x_mm", "y_mm", "z_mm"]
COLUMNS = [
    "patient",
    "series_uid",
    "rank",
    "score",
    *POSITION,
    "diameter_mm",
    "slice_index",
    "sop_instance_uid",
    "row",
    "column",
]
LEAST_PROBABILITY = 0.001


class Candidates(NamedTuple):
    """`table` has `COLUMNS`, best first, in LPS mm. `voxels` are each (n, 3) slices, rows, columns."""

    table: pd.DataFrame
    voxels: list[np.ndarray]

    def ranks(self, shape: tuple[int, int, int], count: int) -> np.ndarray:
        """uint8 in the image's `shape`: the rank of each of the first `count` candidates, and 0 elsewhere."""
        volume = np.zeros(shape, np.uint8)
        for rank, voxels in enumerate(self.voxels[:count], 1):
            volume[*voxels.T] = rank
        return volume


def diameter_mm(image: Image, slice_indices: np.ndarray) -> float:
    """Of a sphere as large as the voxels on those slices, one index each. In a single slice, of a circle."""
    area = math.prod(image.grid.spacing)
    if image.grid.shape[0] == 1:
        return math.sqrt(4 * len(slice_indices) * area / math.pi)
    return math.cbrt(6 * slice_widths(image.grid, image.thickness_mm)[slice_indices].sum() * area / math.pi)


def find_candidates(
    image: Image,
    values: np.ndarray,
    most: int,
    least: float = LEAST_PROBABILITY,
    traits: Traits = Chest.traits,
) -> Candidates:
    """`values` are upright squares, one for each slice of `image`."""
    grid, view = image.grid, View.of(image.grid)
    peaks = merge_peaks(values, grid.positions, view.side_mm / values.shape[1], most, least, traits.reach_mm)
    found = [np.empty((0, 5))]
    for index in np.flatnonzero(peaks.regions.any(axis=(1, 2))).tolist():
        numbers = view.restore(peaks.regions[index], smooth=False)
        pixels = np.nonzero(numbers)
        found.append(
            np.column_stack(
                [numbers[pixels], image.read(index)[pixels], np.full_like(pixels[0], index), *pixels]
            )
        )
    table = np.concatenate(found)
    rows: list[tuple] = []
    outlines = []
    for number in np.unique(table[:, 0]).astype(int):
        own = table[table[:, 0] == number]
        if traits.background is not None:
            # The map is coarse, so the outline keeps what is at least half as dense as the region's core.
            own = own[dense_part(own[:, 1], traits.background)]
        voxels = own[:, 2:].astype(int)
        middle = voxels[np.argmin(np.square(voxels - voxels.mean(axis=0)) @ [1e6, 1, 1])]
        name = image.patient, image.series_uid, len(rows) + 1, peaks.scores[number - 1]
        size = *grid.points(voxels).mean(axis=0), diameter_mm(image, voxels[:, 0])
        rows.append((*name, *size, middle[0], image.sop_instance_uids[middle[0]], *middle[1:]))
        outlines.append(voxels)
    return Candidates(pd.DataFrame(rows, columns=COLUMNS), outlines)


def on_source(image: Image, values: np.ndarray) -> np.ndarray:
    """Upright squares back on the image's grid: float32 (slices, rows, columns)."""
    view, volume = View.of(image.grid), np.empty(image.grid.shape, np.float32)
    for index, square in enumerate(values):
        restored = view.restore(square)
        volume[index] = restored * (restored >= LEAST_PROBABILITY)  # so that the files compress
    return volume
