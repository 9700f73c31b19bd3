"""A series in memory, upright and square, as lesions are implanted in it and looked for."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from lesionprobe.anatomy.slices import Limits, Series

SIZE = 512
ORGAN_SIZE = 128
NEIGHBOUR_MM = 2.5
CROP_MM = 100


class Scan:
    """The base of each anatomy's scan.

    Attributes:
        values: (slices, 512, 512), as `View` shows them.
        window: the `values` that a backbone sees as 0 and 1.
        organ: bool (slices, 128, 128), where lesions can be.
        positions: (slices,) ascending, in mm.
        side_mm: the side of both squares.
    """

    if TYPE_CHECKING:  # A subclass gives each as a field or as a property.

        @property
        def values(self) -> np.ndarray: ...
        @property
        def window(self) -> Limits: ...
        @property
        def organ(self) -> np.ndarray: ...

    positions: np.ndarray
    side_mm: float
    thickness_mm: float

    @property
    def pixel_mm(self) -> float:
        return self.side_mm / SIZE

    def picture(self, index: int, limits: Limits) -> np.ndarray:
        """One slice from 0 to 1, for the `limits` that the scan was made with."""
        low, high = limits
        return (self.values[index].clip(low, high) - low) / (high - low)

    @cached_property
    def _joined(self) -> np.ndarray:
        """(slices - 1,): whether each step leads to the very next slice of the acquisition."""
        return _joins(self.positions, self.thickness_mm)

    @property
    def gapless(self) -> bool:
        """Whether no slice is missing. That holds for a single picture too."""
        return bool(self._joined.all())

    @property
    def whole(self) -> bool:
        """Whether it is a volume without gaps."""
        return len(self.positions) > 3 and self.gapless

    def views(self, wanted: Sequence[str]) -> list[str]:
        """A scan with gaps has only its own slices."""
        return list(wanted) if self.whole else ["axial"]

    @cached_property
    def surrounded(self) -> np.ndarray:
        """(slices,): whether a slice has neighbours on both sides. In a whole scan, all count."""
        runs = np.cumsum(np.r_[0, ~self._joined])
        first, last = (
            self.positions[np.searchsorted(runs, runs)],
            self.positions[np.searchsorted(runs, runs, "right") - 1],
        )
        return self.whole | (np.minimum(self.positions - first, last - self.positions) >= 0.75 * NEIGHBOUR_MM)


@dataclass(frozen=True)
class PictureScan(Scan):
    """`pictures` are float16 from 0 to 1, `region` is the `organ`, and `inside` (512, 512) is no padding."""

    pictures: np.ndarray
    positions: np.ndarray
    side_mm: float
    thickness_mm: float
    region: np.ndarray
    inside: np.ndarray

    @property
    def values(self) -> np.ndarray:
        return self.pictures

    @property
    def window(self) -> Limits:
        return 0, 1

    @property
    def organ(self) -> np.ndarray:
        return self.region

    def picture(self, index: int, limits: Limits) -> np.ndarray:
        return self.pictures[index].astype(np.float32)


@dataclass(frozen=True)
class HeldScan(Scan):
    """One that is only looked at, and belongs to no anatomy."""

    held: np.ndarray
    limits: Limits
    region: np.ndarray
    positions: np.ndarray
    side_mm: float
    thickness_mm: float

    @property
    def values(self) -> np.ndarray:
        return self.held

    @property
    def window(self) -> Limits:
        return self.limits

    @property
    def organ(self) -> np.ndarray:
        return self.region


def is_whole(image: Series) -> bool:
    """Whether its scan will be `whole`."""
    return image.grid.shape[0] > 3 and bool(_joins(image.grid.positions, thickness_of(image)).all())


def is_crop(image: Series) -> bool:
    """Whether it is a volume of at most `CROP_MM` a side, as one that was cut out around a lesion."""
    sides = np.multiply(image.grid.shape[1:], image.grid.spacing)
    return is_whole(image) and max(*sides, np.ptp(image.grid.positions)) <= CROP_MM


def _joins(positions: np.ndarray, thickness_mm: float) -> np.ndarray:
    steps = np.diff(positions)
    usual = np.quantile(steps, 0.25, method="lower") if len(steps) else 0
    return steps <= 1.5 * max(min(usual, 2 * thickness_mm), thickness_mm)


def thickness_of(image: Series) -> float:
    """In mm. A single picture has none, and gets a usual one."""
    return float(np.nan_to_num(image.thickness_mm, nan=2.5))
