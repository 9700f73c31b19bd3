"""From a map of scores to ranked candidates on the source's own grid."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import ndimage

from lesionprobe.anatomy.protocol import Traits
from lesionprobe.detection.measurements import lesions_of
from lesionprobe.detection.postprocessing.outlines import dense_part, without_holes
from lesionprobe.detection.postprocessing.peaks import is_top, merge_peaks
from lesionprobe.imaging.geometry import slice_widths
from lesionprobe.imaging.images import Image
from lesionprobe.imaging.view import View
from lesionprobe.ingest.volumes.volume_frame import VolumeFrame

TABLE = "candidates.tsv"
POSITION = ["x_mm", "y_mm", "z_mm"]
# A centre and a diameter, by `Image.unit`. A row leaves those of the other unit empty.
MEASURES = {"mm": [*POSITION, "diameter_mm"], "px": ["x_px", "y_px", "z_px", "diameter_px"]}
COLUMNS = [
    "patient",
    "series_uid",
    "rank",
    "score",
    *MEASURES["mm"],
    "slice_index",
    "sop_instance_uid",
    "row",
    "column",
    "passes",
    *MEASURES["px"],
]
LEAST_PROBABILITY = 0.001
_LEAST_PIECE_MM = 3
_INDEX = ["slice_index", "row", "column"]


class Candidates(NamedTuple):
    """`table` has `COLUMNS`, best first. `voxels` are each (n, 3) slices, rows, columns."""

    table: pd.DataFrame
    voxels: list[np.ndarray]

    def ranks(self, shape: tuple[int, int, int], count: int) -> np.ndarray:
        """uint8 in the image's `shape`: the rank of each of the first `count` candidates, and 0 elsewhere."""
        volume = np.zeros(shape, np.uint8)
        for rank, voxels in enumerate(self.voxels[:count], 1):
            volume[*voxels.T] = rank
        return volume


def measure(image: Image, voxels: np.ndarray) -> tuple[float, ...]:
    """`MEASURES` of (n, 3) slices, rows and columns, in the image's `unit`.

    The diameter is that of a sphere of the same volume, or in a single slice of a circle of the same area.
    """
    grid = image.ruler
    area, centre = math.prod(grid.spacing), grid.points(voxels).mean(axis=0)
    if "frame" in image.source and image.source.get("sized", True):
        centre = VolumeFrame.from_json(image.source["frame"]).stated(centre)
    if grid.shape[0] == 1:
        return *centre, math.sqrt(4 * len(voxels) * area / math.pi)
    volume = slice_widths(grid, image.thickness_mm)[voxels[:, 0]].sum() * area
    return *centre, math.cbrt(6 * volume / math.pi)


def find_candidates(
    image: Image,
    values: np.ndarray,
    most: int,
    traits: Traits,
    passing: float,
    least: float = LEAST_PROBABILITY,
) -> Candidates:
    """`values` are upright squares, one for each slice of `image`. A score above `passing` passes."""
    grid, view = image.grid, View.of(image.grid)
    peaks = merge_peaks(values, grid.positions, view.side_mm / values.shape[1], most, least, traits.reach_mm)
    tops = values * is_top(values) if traits.background is not None else values
    found = [np.empty((0, 6))]
    for index in np.flatnonzero(peaks.regions.any(axis=(1, 2))).tolist():
        numbers, heights = (view.restore(own[index], smooth=False) for own in (peaks.regions, tops))
        pixels = np.nonzero(numbers)
        facts = (own[pixels] for own in (numbers, image.read(index), heights))
        found.append(np.column_stack([*facts, np.full_like(pixels[0], index), *pixels]))
    table = np.concatenate(found)
    lesions: list[tuple[float, np.ndarray]] = []
    for number in np.unique(table[:, 0]).astype(int):
        own, score = table[table[:, 0] == number], peaks.scores[number - 1]
        if traits.background is None:
            lesions.append((score, own[:, 3:].astype(int)))
        else:
            # The map is coarse, so the outline keeps what is at least half as dense as the region's core.
            own = own[dense_part(own[:, 1], traits.background)]
            lesions += _apart(image, own[:, 3:].astype(int), own[:, 2], score)
    lesions = sorted(lesions, key=lambda lesion: -lesion[0])[:most]
    return _listed(image, lesions, sum(score > passing for score, _ in lesions))


def outlined_candidates(
    image: Image, outline: np.ndarray, values: np.ndarray, most: int, peaks: Candidates | None = None
) -> Candidates:
    """Each part of the bool `outline` is a candidate that passes, with the highest of the `values` in it.

    Those of the `peaks` that touch no part follow. They do not pass, and score no higher than the last part.
    """
    view, scores = View.of(image.grid), np.zeros(outline.shape, np.float32)
    for index in np.flatnonzero(outline.any(axis=(1, 2))):
        scores[index] = view.restore(values[index], smooth=False)
    parts = [(float(scores[*voxels.T].max()), voxels) for voxels in lesions_of(outline)]
    parts.sort(key=lambda part: (-part[0], -len(part[1])))
    others = zip(peaks.table.score, peaks.voxels, strict=True) if peaks else ()
    ceiling = parts[-1][0] if parts else 1
    rest = [(min(score, ceiling), voxels) for score, voxels in others if not outline[*voxels.T].any()]
    return _listed(image, (parts + rest)[:most], len(parts))


def _listed(image: Image, lesions: list[tuple[float, np.ndarray]], passed: int) -> Candidates:
    """From each one's score and voxels, best first. The first `passed` pass."""
    rows = []
    for rank, (score, voxels) in enumerate(lesions, 1):
        middle = voxels[np.argmin(np.square(voxels - voxels.mean(axis=0)) @ [1e6, 1, 1])]
        size = measure(image, voxels)
        place = middle[0], image.sop_instance_uids[middle[0]], *middle[1:]
        rows.append((image.patient, image.series_uid, rank, score, *size, *place, rank <= passed))
    names = [*COLUMNS[:4], *MEASURES[image.unit], *COLUMNS[8:13]]
    listed = pd.DataFrame(rows, columns=names).reindex(columns=COLUMNS)
    return Candidates(listed, [voxels for _, voxels in lesions])


def _apart(
    image: Image, voxels: np.ndarray, tops: np.ndarray, score: float
) -> list[tuple[float, np.ndarray]]:
    """The score and the voxels of each lesion among a region's dense `voxels` (n, 3).

    A piece that touches no other is a lesion of its own if the map has a peak on it: `tops` (n,) are the
    heights of those. Each lesion takes in the holes that it encloses in a slice, as a cavity's wall does.
    """
    corner = voxels.min(axis=0)
    box = np.zeros(np.ptp(voxels, axis=0) + 1, bool)
    box[*(voxels - corner).T] = True
    pieces, count = ndimage.label(without_holes(box), np.ones((3, 3, 3)))
    heights = np.zeros(count + 1)
    np.maximum.at(heights, pieces[*(voxels - corner).T], tops)
    _, *others = (1 + np.argsort(-heights[1:], kind="stable")).tolist()
    own = {number: np.argwhere(pieces == number) + corner for number in others if heights[number] > 0}
    own = {number: one for number, one in own.items() if measure(image, one)[-1] >= _LEAST_PIECE_MM}
    rest = np.argwhere((pieces > 0) & ~np.isin(pieces, list(own))) + corner
    return [(score, rest), *((min(heights[number], score), one) for number, one in own.items())]


def in_file_order(table: pd.DataFrame, image: Image) -> pd.DataFrame:
    """With indices into a volume file's own array, slowest axis first, which may be stored turned."""
    if "frame" not in image.source:
        return table
    frame, voxels = VolumeFrame.from_json(image.source["frame"]), table[_INDEX].to_numpy(int).T
    axes: tuple[np.ndarray, ...] = np.indices(frame.shape, sparse=True)
    moved = (frame.sliced(np.broadcast_to(axis, frame.shape))[*voxels] for axis in axes)
    return table.assign(**dict(zip(_INDEX, moved, strict=True)))
