"""The best, the typical and the worst outlines, each over its image and beside the true mask."""

from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image as Pictures
from scipy import ndimage

from lesionprobe.base.colours import FOUND_OUTLINE, TRUE_OUTLINE
from lesionprobe.imaging.images import Image
from lesionprobe.imaging.pictures import shown_picture
from lesionprobe.imaging.view import View

KINDS = ("best", "typical", "worst")
_EACH, _TILE, _GAP = 3, 280, 4
_MOST_ZOOM = 4


def chosen_examples(measurements: pd.DataFrame) -> pd.DataFrame:
    """Rows of `measurements.tsv` with their `kind`, by Dice or, where no mask judges, by confidence."""
    drawn = measurements[measurements.source == "automatic"]
    judged = drawn[drawn.size_error.notna()]  # These have a lesion.
    rows = (
        judged.sort_values(["dice", "series"]) if len(judged) else drawn.sort_values(["confidence", "series"])
    )
    count = min(_EACH, len(rows) // len(KINDS))
    if not count:
        return rows.assign(kind="typical")
    starts = len(rows) - count, (len(rows) - count) // 2, 0
    parts = (
        rows[start : start + count][::-1].assign(kind=kind) for kind, start in zip(KINDS, starts, strict=True)
    )
    return pd.concat(parts)


def draw_example(
    image: Image, outline: np.ndarray, truth: np.ndarray | None, limits: tuple[float, float], path: Path
) -> None:
    """The bool `outline` (slices, rows, columns), and to its right any `truth`, where that is largest."""
    masks = [(outline, FOUND_OUTLINE), *([] if truth is None else [(truth, TRUE_OUTLINE)])]
    areas = [np.count_nonzero(own, axis=(1, 2)) for own, _ in masks[::-1] if own.any()]
    index, view = int(areas[0].argmax()) if areas else len(outline) // 2, View.of(image.grid)
    both = view.picture(np.any([own[index] for own, _ in masks], axis=0).astype(np.float32), _TILE) > 0
    marked = np.argwhere(both) if both.any() else np.array([[0, 0], [_TILE, _TILE]])
    zoom = float(np.clip(_TILE / (3 * np.ptp(marked, axis=0).max() + 1), 1, _MOST_ZOOM))
    size = round(zoom * _TILE)
    top, left = (
        (zoom * (marked.min(axis=0) + marked.max(axis=0)) / 2 - _TILE / 2).clip(0, size - _TILE).astype(int)
    )
    window = np.s_[top : top + _TILE, left : left + _TILE]
    picture = np.rint(255 * np.atleast_3d(shown_picture(image, index, size, limits)[window]) * np.ones(3))
    page = Pictures.new("RGB", (len(masks) * (_TILE + _GAP) - _GAP, _TILE), "white")
    for number, (mask, colour) in enumerate(masks):
        share, pixels = view.picture(mask[index].astype(np.float32), size)[window], picture.astype(np.uint8)
        inside = share > share.max() / 2
        pixels[ndimage.binary_dilation(inside, iterations=2) & ~inside] = colour
        page.paste(Pictures.fromarray(pixels), (number * (_TILE + _GAP), 0))
    page.save(path, compress_level=1)
