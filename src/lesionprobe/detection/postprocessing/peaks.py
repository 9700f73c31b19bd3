"""Merge the peaks of a map of scores in 3D."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

_REACH_MM = 25  # The widest gap that a region crosses, and how far it is first looked for.
_APART_MM = 5  # A peak this near to a region, and less than half as high, belongs to it.
_VALLEY = 0.75  # A peak stands apart from a higher one if the way there falls below this share of it.
_AROUND = np.ones((3, 3, 3), bool)


class Peaks(NamedTuple):
    """`scores` (peaks,) descend. `regions`, in the map's shape, numbers them from 1, and is 0 elsewhere."""

    scores: np.ndarray
    regions: np.ndarray


def merge_peaks(
    values: np.ndarray,
    positions: np.ndarray,
    cell_mm: float,
    most: int,
    least: float = 0,
    reach_mm: float | None = _REACH_MM,
) -> Peaks:
    """The `most` highest peaks above `least`, each with the connected cells that reach half its height.

    `values` (slices, rows, columns) are not negative, and `positions` (slices,) ascend in mm. A region
    reaches no further than `reach_mm` from its peak, if that is given.
    """
    axes = [positions, *(np.arange(count) * cell_mm for count in values.shape[1:])]
    tops = np.argwhere((values > least) & is_top(values))
    regions, taken = np.zeros(values.shape, np.uint16), np.zeros(values.shape, bool)
    scores: list[float] = []
    for top in map(tuple, tops[np.argsort(-values[*tops.T], kind="stable")]):
        if len(scores) == most:
            break
        if taken[top]:
            continue
        box, region = _region(values, axes, top, reach_mm or np.inf, 0.5, regions)
        if regions[box][region].any():
            box, region = _region(values, axes, top, reach_mm or np.inf, _VALLEY)
        if not regions[box][region].any():  # Otherwise it is a shoulder of a higher peak.
            scores.append(values[top])
            regions[box][region] = len(scores)
            steps = np.diff(positions[box[0]]).min(initial=_REACH_MM), cell_mm, cell_mm
            near = ndimage.distance_transform_edt(~region, steps) <= _APART_MM
            taken[box] |= near & (values[box] < values[top] / 2)
        taken[box] |= region & (values[box] <= values[top])
    return Peaks(np.array(scores, float), regions)


def is_top(values: np.ndarray) -> np.ndarray:
    """Whether no neighbour of each cell is higher."""
    return values == ndimage.maximum_filter(values, 3)


def _region(
    values: np.ndarray,
    axes: list[np.ndarray],
    top: tuple[int, ...],
    reach: float,
    height: float,
    others: np.ndarray | None = None,
) -> tuple[tuple[slice, ...], np.ndarray]:
    """A box, and the peak's cells in it. It is widened only while they fill it, as most regions are small.

    It is also left at that once they touch any of the `others`, which has the shape of the `values`.
    """
    runs = np.cumsum(np.r_[0, np.diff(axes[0]) > _REACH_MM])
    run = np.s_[np.searchsorted(runs, runs[top[0]]) : np.searchsorted(runs, runs[top[0]], "right")]
    bounds = run, *(np.s_[0:count] for count in values.shape[1:])
    tried = min(reach, _REACH_MM)
    while True:
        box = tuple(
            np.s_[max(side.start, bound.start) : min(side.stop, bound.stop)]
            for side, bound in zip(_box(axes, top, tried), bounds, strict=True)
        )
        high = values[box] >= height * values[top]
        parts = (
            ndimage.label(high, _AROUND)[0] if len(high) > 1 else ndimage.label(high[0], _AROUND[0])[0][None]
        )
        region = parts == parts[*(at - side.start for at, side in zip(top, box, strict=True))]
        cut_off = any(
            (side.start > bound.start and region.take(0, axis).any())
            or (side.stop < bound.stop and region.take(-1, axis).any())
            for axis, (side, bound) in enumerate(zip(box, bounds, strict=True))
        )
        if tried >= reach or not cut_off or (others is not None and others[box][region].any()):
            return box, region
        tried = min(2 * tried, reach)


def _box(axes: list[np.ndarray], centre: tuple[int, ...], reach: float) -> tuple[slice, ...]:
    return tuple(
        slice(np.searchsorted(axis, axis[at] - reach), np.searchsorted(axis, axis[at] + reach, "right"))
        for axis, at in zip(axes, centre, strict=True)
    )
