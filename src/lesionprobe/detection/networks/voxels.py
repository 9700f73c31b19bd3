"""A whole scan on cubic voxels, for the 3D networks, and the way back to the detector's maps.

Places are in mm along the scan's own axes, as in `planes`. A *cell* is 2 × 2 × 2 voxels.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import torch
from scipy import ndimage

from lesionprobe.anatomy.scans import HeldScan, Scan
from lesionprobe.anatomy.slices import Limits
from lesionprobe.detection.probe.planes import FLOOR, MAP_SIZE

_STRIDE = 8  # Every side is a multiple of this many voxels, which a network halves three times.


class Scale(NamedTuple):
    """How a network sees a scan.

    Attributes:
        margin_mm: how far beyond the organ it looks.
        crop: the side, in voxels, of the cubes that it is trained on.
        mirrored: whether it is shown mirror images and turned ones, which hide on which side an organ lies.
        share: of `detect.crops`, on which it is trained.
        alarms, spared: how many of a scan's false alarms it is shown again, and how many of the surest not.
        least_weight: of a lesion's cell in the loss.
    """

    voxel_mm: float
    margin_mm: float
    crop: int
    mirrored: bool
    share: float
    alarms: int
    spared: int
    least_weight: float = 0


FINE = Scale(1, 6, 24, mirrored=True, share=1, alarms=400, spared=6)
MIDDLE = Scale(2, 8, 24, mirrored=True, share=0.5, alarms=150, spared=5)
COARSE = Scale(4, 48, 32, mirrored=False, share=0.2, alarms=8, spared=1, least_weight=2)
NODULE_SCALES = (FINE, MIDDLE)


class Box(NamedTuple):
    """`axes` hold the places of the voxels' centres. They reach `margin_mm` beyond the organ."""

    axes: Sequence[np.ndarray]
    margin_mm: float

    @classmethod
    def around(cls, scan: Scan, scale: Scale) -> Self:
        """The organ must not be empty."""
        axes = []
        for axis, centres in enumerate(_centres(scan, scan.organ.shape[1])):
            low, high = centres[scan.organ.any(axis=tuple({0, 1, 2} - {axis}))][[0, -1]]
            steps = int(np.ceil((high - low + 2 * scale.margin_mm) / scale.voxel_mm / _STRIDE))
            count = max(_STRIDE * steps, scale.crop)
            axes.append((low + high) / 2 + (np.arange(count) - (count - 1) / 2) * scale.voxel_mm)
        return cls(axes, scale.margin_mm)

    @property
    def cells(self) -> list[np.ndarray]:
        return [axis.reshape(-1, 2).mean(axis=1) for axis in self.axes]

    def voxels_of(self, scan: Scan, values: np.ndarray) -> torch.Tensor:
        """float32 on the voxels, from `values` (slices, side, side). Beyond the scan its rim goes on."""
        return resampled(values, _centres(scan, values.shape[1]), self.axes)

    def cells_of(self, scan: Scan, values: np.ndarray) -> torch.Tensor:
        """The same on the cells."""
        return resampled(values, _centres(scan, values.shape[1]), self.cells)

    def near(self, scan: Scan) -> torch.Tensor:
        """bool on the cells: whether each lies in the scan, and within the margin of the organ."""
        step = self.cells[0][1] - self.cells[0][0]
        organ = self.cells_of(scan, scan.organ).numpy() > 0.1
        near = ndimage.binary_dilation(organ, iterations=max(int(self.margin_mm / step), 1))
        heights = self.cells[0].clip(scan.positions[0], scan.positions[-1])
        near[np.abs(heights - self.cells[0]) > step] = False
        return torch.from_numpy(near)

    def to_maps(self, scan: Scan, logits: torch.Tensor) -> np.ndarray:
        """float32 (slices, 256, 256) from logits on the cells, and `FLOOR` beyond the box."""
        cells = [np.r_[2 * own[0] - own[1], own, 2 * own[-1] - own[-2]] for own in self.cells]
        heights = np.pad((logits - FLOOR).clamp(min=0).numpy(), 1)
        return (resampled(heights, cells, _centres(scan, MAP_SIZE)) + FLOOR).numpy()


def windowed(window: Limits, values: torch.Tensor, ceiling: float) -> torch.Tensor:
    """With the `window` from 0 to 1."""
    low, high = window
    return ((values - low) / (high - low)).clamp_(0, ceiling)


def without_gaps(scan: Scan) -> tuple[Scan, np.ndarray | slice]:
    """A whole scan in which the nearest slice stands in for a missing one, and the rows of the real ones."""
    if scan.whole:
        return scan, np.s_[:]
    step = max(scan.thickness_mm, 1)
    positions = np.arange(scan.positions[0] - 2 * step, scan.positions[-1] + 2.5 * step, step)
    distances = np.abs(positions[:, None] - scan.positions)
    nearest = distances.argmin(axis=1)
    filled = HeldScan(scan.values[nearest], scan.window, scan.organ[nearest], positions, scan.side_mm, step)
    return filled, distances.argmin(axis=0)


def _centres(scan: Scan, size: int) -> list[np.ndarray]:
    return [scan.positions, *[(np.arange(size) + 0.5) * scan.side_mm / size] * 2]


def resampled(values: np.ndarray, old: Sequence[np.ndarray], new: Sequence[np.ndarray]) -> torch.Tensor:
    """Linearly, with the mean over a new step where that is the wider."""
    matrices, box = [], []
    for before, after in zip(old, new, strict=True):
        width = max(np.diff(before).max(), np.median(np.diff(after)))
        weights = np.maximum(1 - np.abs(after.clip(before[0], before[-1])[:, None] - before) / width, 0)
        first, last = np.flatnonzero(weights.any(axis=0))[[0, -1]]
        box.append(np.s_[first : last + 1])
        matrices.append(torch.from_numpy(weights[:, box[-1]] / weights.sum(axis=1, keepdims=True)).float())
    through, down, across = matrices
    planes = [down @ torch.from_numpy(plane.astype(np.float32)) @ across.T for plane in values[*box]]
    return torch.tensordot(through, torch.stack(planes), 1)
