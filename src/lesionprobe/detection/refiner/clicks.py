"""What a click adds to an outline, or takes from it.

A *point* is (down, right) in shares of the upright square. Outlines are bool source slices (rows, columns).
"""

import numpy as np
from scipy import ndimage

from lesionprobe.detection.refiner.protocol import Box, Point, Prompt, Refiner, proposals_of
from lesionprobe.detection.refiner.windows import Squares, Window, box_of, without_specks

_NEAR = 0.5  # of a part's width. A click that is farther from it means another lesion.
_REACH = 3  # of a click's distance from the edge: how far from it anything is removed
_LARGEST = 0.6  # of a window. More is the background.


def added(
    refiner: Refiner, squares: Squares, row: int, outline: np.ndarray, point: Point
) -> np.ndarray | None:
    """What the part of the `outline` beside the point lacks to reach it, or None if no part is near."""
    part, distance = _nearest_part(squares, outline, point)
    if not part.any() or distance > _NEAR * np.ptp(np.reshape(box_of(part), (2, 2)), axis=0).max():
        return None
    corners = np.array([*np.reshape(box_of(part), (2, 2)), point])
    top, left, bottom, right = np.r_[corners.min(axis=0), corners.max(axis=0)].tolist()
    window, deepest = Window.around((top, left, bottom, right)), _deepest(part)
    prompts = [
        Prompt((top, left, bottom, right), (point,)),
        Prompt(inside=(deepest, point)),
        Prompt(inside=(point,)),
    ]
    outlines, quality, hit = _answers(refiner, squares, row, window, prompts, point)
    inner = window.cut(part[None], outlines.shape[1])[0] > 0.5
    return _piece(
        squares, window, outlines & ~inner, hit * quality * _likeness(outlines | inner, inner), point
    )


def removed(refiner: Refiner, squares: Squares, row: int, outline: np.ndarray, point: Point) -> np.ndarray:
    """What the part of the `outline` under the point has too much. It may be empty."""
    part, _ = _nearest_part(squares, outline, point)
    window, deepest = Window.around(box := box_of(part)), _deepest(part, point)
    prompts = [Prompt(box, (deepest,), (point,)), Prompt(None, (deepest,), (point,)), Prompt(inside=(point,))]
    outlines, quality, hit = _answers(refiner, squares, row, window, prompts, point)
    inner = window.cut(part[None], outlines.shape[1])[0] > 0.5
    # An answer that holds the point is of what must go, and any other of what stays.
    kept = inner & (outlines != hit[:, None, None])
    # A person clicks in the middle of what is wrong. A refiner's answer may also shrink the far side.
    cell = _cell(_within(window, point), len(inner))
    reach = _REACH * ndimage.distance_transform_edt(np.pad(inner, 1))[1:-1, 1:-1][cell]
    near = reach >= np.hypot(*(np.moveaxis(np.indices(inner.shape), 0, 2) - cell).T).T
    return _piece(squares, window, inner & ~kept & near, quality * _likeness(kept, inner), point)


def lesion_at(refiner: Refiner, squares: Squares, row: int, point: Point, field: float) -> np.ndarray:
    """The outline under a point, which may be empty. `field` is the share of the side that the user sees."""
    window = Window.around((*point, *point), field / 3)
    outlines, quality, hit = _answers(refiner, squares, row, window, [Prompt(inside=(point,))], point)
    return _piece(squares, window, outlines, hit * quality * (outlines.mean(axis=(1, 2)) < _LARGEST), point)


def _answers(
    refiner: Refiner, squares: Squares, row: int, window: Window, prompts: list[Prompt], point: Point
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Bool outlines in the window, their quality, and which hold the point. Prompts are in shares too."""
    picture = squares.picture(row, window)

    def placed(points: tuple[Point, ...]) -> tuple[Point, ...]:
        return tuple(
            (len(picture) * down, len(picture) * right)
            for down, right in (_within(window, one) for one in points)
        )

    def boxed(box: Box) -> Box:
        first, last = placed((box[:2], box[2:]))
        return (*first, *last)

    given = [Prompt(one.box and boxed(one.box), placed(one.inside), placed(one.outside)) for one in prompts]
    outlines, quality = proposals_of(refiner, picture, given)
    outlines = np.array([without_specks(one, 0.5) > 0.5 for one in outlines])
    down, right = _cell(_within(window, point), outlines.shape[1])
    return outlines, quality, outlines[:, down, right]


def _piece(
    squares: Squares, window: Window, changes: np.ndarray, scores: np.ndarray, point: Point
) -> np.ndarray:
    """Of the change with the best score, what hangs together with the point. Without a score it is empty."""
    numbers = ndimage.label(changes[scores.argmax()] & (scores.max() > 0))[0]
    piece = (numbers == numbers[_cell(_within(window, point), len(numbers))]) & (numbers > 0)
    # A little wider, so that no sliver is left between it and the outline.
    return squares.view.restore(window.paste(ndimage.binary_dilation(piece), squares.size)) > 0.5


def _nearest_part(squares: Squares, outline: np.ndarray, point: Point) -> tuple[np.ndarray, float]:
    """As a bool square, with its distance in shares of the side."""
    numbers = ndimage.label(squares.view.coverage(outline, squares.size) > 0.25)[0]
    if not len(places := np.argwhere(numbers)):
        return numbers > 0, np.inf
    distances = np.hypot(*((places + 0.5) / len(numbers) - point).T)
    return numbers == numbers[*places[distances.argmin()]], float(distances.min())


def _deepest(part: np.ndarray, outside: Point | None = None) -> Point:
    """The point that is farthest from the part's edge, and from one that is `outside`."""
    part = part.copy()
    if outside:
        part[_cell(outside, len(part))] = False
    depth = ndimage.distance_transform_cdt(np.pad(part, 1))[1:-1, 1:-1]
    down, right = (np.array(np.unravel_index(depth.argmax(), depth.shape)) + 0.5) / len(part)
    return float(down), float(right)


def _likeness(outlines: np.ndarray, part: np.ndarray) -> np.ndarray:
    return 2 * (outlines & part).sum(axis=(1, 2)) / (outlines.sum(axis=(1, 2)) + part.sum() + 1e-6)


def _within(window: Window, point: Point) -> Point:
    return (point[0] - window.top) / window.side, (point[1] - window.left) / window.side


def _cell(point: Point, size: int) -> tuple[int, ...]:
    return tuple(min(max(int(share * size), 0), size - 1) for share in point)
