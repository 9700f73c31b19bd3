"""The head says what to outline, and the refiner where its edge is. Their disagreement is the doubt."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from lesionprobe.detection.postprocessing.outlines import Thresholds
from lesionprobe.detection.refiner.boxes import weights_of
from lesionprobe.detection.refiner.protocol import Prompt, Refiner, proposals_of
from lesionprobe.detection.refiner.windows import Squares, Window, box_of, without_specks
from lesionprobe.imaging.geometry import Grid
from lesionprobe.imaging.view import View

_HEIGHTS = (0.15, 0.3, 0.5, 0.7)  # of a part's peak, at which it gives a box
_STEPS = 64  # a window's side. Prompts move in steps, so that a refiner can answer from memory.
_RUNNERS_UP = 0.6  # In a picture, parts this near to passing may still win by their quality.
_MOST_PARTS = 4  # a slice. Further ones keep the head's edge, and so do those under `_LEAST_PIXELS`.
_LEAST_PIXELS = 30
_IN_VOLUMES = 0.5  # the refiner's share of the edge. It sees one slice, where the head blends several.


class Refined(NamedTuple):
    """The outline is where the `squares` (size, size), by slice, lie above 0.5. `quality` is from 0 to 1."""

    squares: dict[int, np.ndarray]
    quality: float

    def on_maps(self, shape: tuple[int, ...]) -> np.ndarray:
        """bool, as the `shape` (slices, side, side) of the head's maps."""
        inside = np.zeros(shape, bool)
        for row, square in self.squares.items():
            inside[row] = Window(0, 0, 1).cut(square[None], shape[1])[0] > 0.5
        return inside

    def on_grid(self, grid: Grid) -> np.ndarray:
        """bool (slices, rows, columns) of the source."""
        outline, view = np.zeros(grid.shape, bool), View.of(grid)
        for row, square in self.squares.items():
            outline[row] = view.restore(square) > 0.5
        return outline


class _Part(NamedTuple):
    row: int
    window: Window
    soft: np.ndarray
    peak: float
    quality: float
    area: int


def refine(
    refiner: Refiner, squares: Squares, maps: np.ndarray, thresholds: Thresholds, width: float, size: int = 0
) -> Refined:
    """Redraw each part that the `thresholds` keep of the head's `maps` (slices, side, side).

    `width` is that of a usual lesion, as a share of the side. A window has room for one, because a small
    part is often a corner of a larger lesion. The outline has `size` pixels a side, or those of `squares`.
    """
    alone, level = len(maps) == 1, thresholds.level(maps)
    kept = (thresholds._replace(rival=_RUNNERS_UP * thresholds.rival) if alone else thresholds)(maps)
    parts, rest, size = [], {}, size or squares.size
    for row in np.flatnonzero(kept.any(axis=(1, 2))).tolist():
        numbers, count = ndimage.label(kept[row])
        peaks, areas = np.zeros(count + 1), np.bincount(numbers.ravel())
        np.maximum.at(peaks, numbers[kept[row]], maps[row][kept[row]])
        nearest = _nearest(numbers) if count > 1 else np.ones_like(numbers)
        large = areas * (max(squares.view.shape) / len(numbers)) ** 2 >= _LEAST_PIXELS
        chosen = [number for number in np.argsort(-peaks)[:count] if large[number]][:_MOST_PARTS]
        for number in chosen:
            own = maps[row] * (nearest == number)
            window, soft, quality = _redrawn(refiner, squares, row, own, level, width, alone)
            parts.append(_Part(row, window, soft, peaks[number], quality, areas[number]))
        others = np.setdiff1d(np.flatnonzero(peaks >= thresholds.rival * maps.max()), [0, *chosen])
        if len(others):
            own = _soft(maps[row], level) * np.isin(nearest, others) * (kept[row] | (maps[row] <= level))
            rest[row] = Window(0, 0, 1).paste(own, size)
    if alone and parts:
        scores = np.array([part.peak * np.sqrt(part.quality) for part in parts])
        parts = [
            part for part, wins in zip(parts, scores >= thresholds.rival * scores.max(), strict=True) if wins
        ]
    for part in parts:
        rest[part.row] = np.maximum(rest.get(part.row, 0), part.window.paste(part.soft, size))
    qualities, areas = np.array([(part.quality, part.area) for part in parts] or [(0.5, 1)]).T
    return Refined(rest, float(np.average(qualities, weights=areas)))


def _redrawn(
    refiner: Refiner, squares: Squares, row: int, values: np.ndarray, level: float, width: float, alone: bool
) -> tuple[Window, np.ndarray, float]:
    """The window on one part's `values`, its soft outline in that window, and the quality of that."""
    window = Window.around(box_of(_summit(values, 0.35)), width)
    picture, near = squares.picture(row, window), window.cut(values[None], _STEPS)[0]
    boxes = (np.array(box_of(_summit(near, height))) * len(picture) for height in _HEIGHTS)
    down, right = (
        (2 * (np.array(np.unravel_index(near.argmax(), near.shape)) // 2) + 1) / _STEPS * len(picture)
    )
    prompts = [*(Prompt(tuple(box.tolist())) for box in boxes), Prompt(inside=((float(down), float(right)),))]
    outlines, quality = proposals_of(refiner, picture, list(dict.fromkeys(prompts)))
    head = _soft(window.cut(values[None], outlines.shape[1])[0], level)
    scores = quality * 2 * np.tensordot(outlines, head) / (outlines.sum(axis=(1, 2)) + head.sum() + 1e-6)
    weights = weights_of(scores)
    soft = np.tensordot(weights, outlines, 1)
    # A person's outline is a little wider than the proposals' majority.
    soft = np.minimum(1.25 * soft, 1) if alone else _IN_VOLUMES * soft + (1 - _IN_VOLUMES) * head
    if not (soft > 0.5).any():  # The refiner sees nothing, which its quality says.
        soft = head
    return window, without_specks(soft, 0.5), float(weights @ scores)


def _soft(values: np.ndarray, level: float) -> np.ndarray:
    """A step from 0 to 1, which is halfway at the `level`."""
    cubes = (values / np.float32(level)) ** 3
    return cubes / (1 + cubes)


def _summit(values: np.ndarray, height: float) -> np.ndarray:
    """What is connected to the highest of the `values`, above that share of it."""
    numbers = ndimage.label(values >= height * values.max())[0]
    return numbers == numbers.flat[values.argmax()]


def _nearest(numbers: np.ndarray) -> np.ndarray:
    """For each place, the number of the nearest part."""
    return numbers[*ndimage.distance_transform_edt(numbers == 0, return_distances=False, return_indices=True)]
