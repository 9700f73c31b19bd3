"""What each tool of the page does to an outline.

An *edit* has a `tool`, a `slice`, and `points` as x and y in pixels of the upright slice. The `window` and
the `field` are the viewer's, so that the refiner sees what the person saw.
"""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import jsonschema
import numpy as np
from scipy import ndimage

from lesionprobe.anatomy.slices import Limits
from lesionprobe.base.errors import InputError
from lesionprobe.detection.measurements import lesions_of
from lesionprobe.detection.refiner.boxes import outline_in_box
from lesionprobe.detection.refiner.carrying import carried
from lesionprobe.detection.refiner.clicks import added, lesion_at, removed
from lesionprobe.detection.refiner.protocol import Refiner
from lesionprobe.detection.refiner.windows import Squares
from lesionprobe.imaging.images import Image
from lesionprobe.imaging.view import View

Edit = Mapping[str, Any]
# What a record calls each tool.
TOOLS = {
    "box": "box",
    "add": "click",
    "remove": "click",
    "drop": "clear",
    "paint": "brush",
    "erase": "brush",
    "clear": "clear",
}
_PAIR = {
    "type": "array",
    "minItems": 2,
    "maxItems": 2,
    "items": {"type": "number", "minimum": -1e6, "maximum": 1e6},
}
_SCHEMA = jsonschema.Draft202012Validator(
    {
        "type": "object",
        "required": ["tool", "slice", "points"],
        "additionalProperties": False,
        "properties": {
            "tool": {"enum": list(TOOLS)},
            "slice": {"type": "integer", "minimum": 0},
            "points": {"type": "array", "maxItems": 5000, "items": _PAIR},
            "radius": {"type": "number", "exclusiveMinimum": 0, "maximum": 1e4},
            "window": _PAIR,
            "field": {"type": "number", "exclusiveMinimum": 0, "maximum": 1},
            "keep": {"type": "boolean"},
        },
    }
)


def edited(
    outline: np.ndarray, edit: Edit, image: Image, limits: Limits, refiner: Refiner | None, proposed: bool
) -> np.ndarray:
    """The bool `outline` (slices, rows, columns) after the edit, which may change it in place.

    If it is only `proposed`, a box replaces all of it, unless the edit says `keep`.

    Raises:
        InputError: the edit is malformed, or the refiner has no answer.
    """
    if error := jsonschema.exceptions.best_match(_SCHEMA.iter_errors(edit)):
        raise InputError(f"That is no edit: {error.message[:200]}")
    tool, row, view = edit["tool"], int(edit["slice"]), View.of(image.grid)
    if tool == "clear":
        return np.zeros_like(outline)
    points, (black, white) = (
        np.array(edit["points"], float).reshape(-1, 2)[:, ::-1],
        edit.get("window", (0, 1)),
    )
    if row >= len(outline) or not len(points) or black >= white:
        raise InputError("An edit needs a point, a slice that the image has, and a window from low to high.")
    if tool in ("paint", "erase"):
        outline[row][view.as_stored(_stroke(view, points, edit.get("radius", 1)))] = tool == "paint"
        return outline
    if tool == "drop":
        box = view.as_stored(_filled(view, points.min(axis=0), points.max(axis=0)))
        for voxels in lesions_of(outline):
            if len(here := voxels[voxels[:, 0] == row, 1:]) and box[*here.T].mean() > 0.5:
                outline[*voxels.T] = False
        return outline
    if refiner is None:
        raise InputError("Boxes and clicks need a refiner, and detect.refiner is none. Use the brush.")
    shares = (1 - white, 1 - black) if image.inverted else (black, white)
    low, high = (limits[0] + share * (limits[1] - limits[0]) for share in shares)
    squares = Squares(image, (low, high))
    if tool == "box":
        box = view.as_stored(_filled(view, points.min(axis=0), points.max(axis=0)))
        found = _some(outline_in_box(refiner, squares, row, box)[0])
        outline &= not proposed or edit.get("keep", False)
        return _with_lesion(outline, row, found, refiner, image, squares)
    pixel = view.as_stored(_filled(view, np.floor(points[0]), np.floor(points[0]) + 1))
    down, right = view.in_square(points[0]).tolist()
    if (pixel & outline[row]).any() == (tool == "add"):
        raise InputError(
            "That is outlined already." if tool == "add" else "Click inside an outline to remove from it."
        )
    change = (added if tool == "add" else removed)(refiner, squares, row, outline[row], (down, right))
    if change is not None:
        outline[row][_some(change)] = tool == "add"
        return outline
    rough = _some(lesion_at(refiner, squares, row, (down, right), edit.get("field", 1)))
    closer, _ = outline_in_box(refiner, squares, row, rough)
    return _with_lesion(outline, row, closer if closer.any() else rough, refiner, image, squares)


def _with_lesion(
    outline: np.ndarray, row: int, found: np.ndarray, refiner: Refiner, image: Image, squares: Squares
) -> np.ndarray:
    """`found` replaces the parts of that slice which are much the same. Without any, it is carried on."""
    numbers = ndimage.label(outline[row])[0]
    common, sizes = (
        np.bincount(own, minlength=numbers.max() + 1) for own in (numbers[found], numbers.ravel())
    )
    same = (2 * common > np.minimum(sizes, found.sum()))[numbers] & outline[row]
    outline[row] = (outline[row] & ~same) | found
    for index, other in (
        () if same.any() or len(outline) == 1 else carried(refiner, image, squares, row, found)
    ):
        outline[index] |= other
    return outline


def _some(found: np.ndarray) -> np.ndarray:
    if not found.any():
        raise InputError("The refiner finds no edge there. Zoom in and try again, or use the brush.")
    return found


def _filled(view: View, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """A bool upright slice, with the pixels whose centres lie between two corners."""
    (top, left), (bottom, right) = np.rint([start, end]).clip(0, view.shape).astype(int)
    if top == bottom or left == right:
        raise InputError("That lies outside the image, or is thinner than a pixel.")
    box = np.zeros(view.shape, bool)
    box[top:bottom, left:right] = True
    return box


def _stroke(view: View, points: np.ndarray, radius: float) -> np.ndarray:
    """A bool upright slice. The brush is round on the screen, and its `radius` is in columns."""
    painted, scale = np.zeros(view.shape, bool), np.array([view.spacing[0] / view.spacing[1], 1])
    reach = np.maximum(radius / scale, 0.71)  # The finest brush still covers the pixel under it.
    for start, end in pairwise([points[0], *points]):
        corners = np.minimum(start, end) - reach, np.maximum(start, end) + reach + 1
        (top, left), (bottom, right) = np.clip(corners, 0, view.shape).astype(int)
        offsets = (np.moveaxis(np.mgrid[top:bottom, left:right], 0, 2) + 0.5 - start) / reach
        way = (end - start) / reach
        along = (offsets @ way / max(way @ way, 1e-9)).clip(0, 1)
        painted[top:bottom, left:right] |= np.linalg.norm(offsets - along[..., None] * way, axis=2) <= 1
    return painted
