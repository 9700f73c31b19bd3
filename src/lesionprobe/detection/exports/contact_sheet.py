"""The best candidates of a series on one picture."""

from functools import cache, partial
from pathlib import Path

import numpy as np
from PIL import Image as Pictures
from PIL import ImageDraw, ImageFont
from scipy import ndimage

from lesionprobe.anatomy.slices import Limits
from lesionprobe.base.colours import FOUND_OUTLINE
from lesionprobe.detection.prediction import Prediction
from lesionprobe.imaging.images import Image
from lesionprobe.imaging.pictures import shown_picture
from lesionprobe.imaging.view import View

_COLUMNS, _ROWS = 4, 3
_TILE, _CLOSE_UP_MM = 256, 80
_CAPTION, _HEAD = 44, 72


def draw_contact_sheet(prediction: Prediction, path: Path) -> None:
    """Each candidate's middle slice, upright, with its outline. Of small lesions, a close-up."""
    image, candidates, traits = prediction.image, prediction.candidates, prediction.traits
    side_mm = View.of(image.grid).side_mm
    least_mm = min(3.2 * traits.reach_mm, _CLOSE_UP_MM) if traits.reach_mm else side_mm
    unit, to_unit = image.unit, image.ruler.spacing[1] / image.grid.spacing[1]
    wide = f"{least_mm * to_unit:.0f} {unit} wide" + (", or twice its candidate" if traits.reach_mm else "")
    # A single picture shows all its lesions at once, so one row of the runners-up is enough.
    rows = (
        _ROWS
        if image.grid.shape[0] > 1
        else min(-(-max(candidates.table.passes.sum(), 1) // _COLUMNS), _ROWS)
    )
    shown, square_of = candidates.table[: rows * _COLUMNS], cache(partial(_square, image, prediction.limits))
    page = Pictures.new("RGB", (_COLUMNS * _TILE, _HEAD + -(-len(shown) // _COLUMNS) * (_TILE + _CAPTION)))
    pen, font = ImageDraw.Draw(page), ImageFont.load_default(15)
    lines = [
        f"{len(candidates.table)} candidates",  # The report shows the sheet, so it names no patient.
        f"Algorithm output, for research only. Fitted on: {prediction.fitted_on}. Each picture is {wide}.",
    ]
    pen.multiline_text((6, 12), "\n".join(lines), "white", font, spacing=8)
    for number, (row, voxels) in enumerate(zip(shown.itertuples(), candidates.voxels, strict=False)):
        left, top = number % _COLUMNS * _TILE, _HEAD + number // _COLUMNS * (_TILE + _CAPTION)
        diameter = getattr(row, f"diameter_{unit}")
        tile_mm = max(least_mm, min(2 * diameter / to_unit, side_mm))
        square = square_of(row.slice_index, round(_TILE * side_mm / tile_mm))
        page.paste(_tile(image, square, voxels[voxels[:, 0] == row.slice_index, 1:]), (left, top))
        place = f"slice {row.slice_index}, row {row.row}, column {row.column}"
        if image.placed and unit == "mm":
            place = f"LPS {row.x_mm:.0f}, {row.y_mm:.0f}, {row.z_mm:.0f} mm"
        caption = (
            f"{row.rank}: score {row.score:.3f}, {diameter:.0f} {unit}{', passes' * row.passes}\n{place}"
        )
        pen.multiline_text((left + 6, top + _TILE), caption, "white", font)
    page.save(path, compress_level=1)


def _square(image: Image, limits: Limits, index: int, size: int) -> np.ndarray:
    """uint8 (size, size, 3)."""
    levels = np.rint(255 * np.atleast_3d(shown_picture(image, index, size, limits))).astype(np.uint8)
    return np.broadcast_to(levels, (size, size, 3))


def _tile(image: Image, square: np.ndarray, marked: np.ndarray) -> Pictures.Image:
    """`marked` (n, 2) are the candidate's rows and columns in the source slice."""
    mask = np.zeros(image.grid.shape[1:], np.float32)
    mask[*marked.T] = 1
    share = View.of(image.grid).picture(mask, len(square))
    inside = share >= share.max() / 2
    (box,) = ndimage.find_objects(inside.view(np.uint8))
    box, pixels = tuple(np.s_[max(side.start - 3, 0) : side.stop + 3] for side in box), square.copy()
    widened = ndimage.binary_dilation(inside[box], iterations=2)
    pixels[box][ndimage.binary_dilation(widened) & ~widened] = FOUND_OUTLINE
    top, left = np.argwhere(inside).mean(axis=0).astype(int) - _TILE // 2 if len(square) > _TILE else (0, 0)
    return Pictures.fromarray(pixels).crop((left, top, left + _TILE - 3, top + _TILE - 3))
