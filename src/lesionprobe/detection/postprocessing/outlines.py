"""From a map of probabilities to an outline on the source's own grid."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from lesionprobe.imaging.images import Image
from lesionprobe.imaging.view import View


class Thresholds(NamedTuple):
    """An outline is what lies above the `level`, less some of its parts.

    Attributes:
        threshold: the level or, if `relative`, its share of the image's highest value.
        keep: a part is dropped if it is weaker than this share of the strongest. Its strength is the sum of
            its values' heights above the level.
        peak: a part is dropped unless its highest value is above this,
        rival: and reaches this share of the image's highest.
    """

    threshold: float = 0.5
    keep: float = 0.0
    peak: float = 0.0
    rival: float = 0.0
    relative: bool = False

    def level(self, values: np.ndarray) -> float:
        return self.threshold * float(values.max()) if self.relative else self.threshold

    @property
    def passing(self) -> float:
        """The score that a candidate needs to pass."""
        return self.peak if self.relative else max(self.threshold, self.peak)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """bool, in the shape of `values`.

        >>> Thresholds(0.5, keep=0.5)(np.array([0.9, 0.8, 0.1, 0.6])).tolist()
        [True, True, False, False]
        """
        above = values > (level := self.level(values))
        if not (self.keep or self.peak or self.rival) or not above.any():
            return above
        (box,) = ndimage.find_objects(above.view(np.uint8))
        parts, own = ndimage.label(above[box])[0], values[box]
        strengths = np.bincount(parts[above[box]], own[above[box]] - level)
        tops = above[box] & (own > self.passing) & (own >= self.rival * own.max())
        high = np.isin(range(len(strengths)), parts[tops])
        above[box] = (high & (strengths >= self.keep * strengths.max()))[parts]
        return above


def outline_on(
    image: Image, values: np.ndarray, thresholds: Thresholds, background: float | None = None
) -> np.ndarray:
    """bool (slices, rows, columns) of `image`, from upright squares. `background` is that of `Traits`."""
    view, outline, kept = View.of(image.grid), np.zeros(image.grid.shape, bool), thresholds(values)
    rows, level = np.flatnonzero(kept.any(axis=(1, 2))), thresholds.level(values)
    for index in rows:
        # The edge is found after the map is enlarged, so that it is smooth at any size.
        square = np.where(kept[index] | (values[index] <= level), values[index], 0)
        outline[index] = view.restore(square) > level
    if background is None or not outline.any():
        return outline
    rows = np.flatnonzero(outline.any(axis=(1, 2)))
    brightness = np.concatenate([image.read(index)[outline[index]] for index in rows.tolist()])
    parts, dense = ndimage.label(outline[rows[0] : rows[-1] + 1])[0], np.zeros(len(brightness), bool)
    for places in ndimage.value_indices(parts[parts > 0]).values():
        dense[places] = dense_part(brightness[places], background)
    outline[outline] = dense
    outline[rows] = without_holes(outline[rows])
    return outline


def without_holes(voxels: np.ndarray) -> np.ndarray:
    """bool (slices, rows, columns), with what each slice encloses."""
    return ndimage.binary_fill_holes(voxels, ndimage.generate_binary_structure(2, 1)[None])


def dense_part(values: np.ndarray, background: float) -> np.ndarray:
    """Which of a region's `values` (n,) are at least half as far above the `background` as its core."""
    core = np.quantile(values, 0.9, method="lower")
    return values >= min((core + background) / 2, core)
