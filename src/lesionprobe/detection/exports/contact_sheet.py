"""The best candidates of a series on one picture."""

import textwrap
from pathlib import Path

import numpy as np
from PIL import Image as Pictures
from PIL import ImageDraw, ImageFont
from scipy import ndimage

from lesionprobe.detection.candidates import Candidates
from lesionprobe.imaging.images import Image
from lesionprobe.imaging.pictures import Scaling, picture
from lesionprobe.imaging.view import View

_COLUMNS, _MOST = 4, 12
_TILE, _TILE_MM = 256, 80
_CAPTION, _HEAD = 44, 72
_OUTLINE = (0, 229, 255)


def draw_contact_sheet(image: Image, candidates: Candidates, fitted_on: str, path: Path) -> None:
    """Each candidate's middle slice, upright and 80 mm wide, with its outline."""
    shown = candidates.table[:_MOST]
    page = Pictures.new("RGB", (_COLUMNS * _TILE, _HEAD + -(-len(shown) // _COLUMNS) * (_TILE + _CAPTION)))
    pen, font = ImageDraw.Draw(page), ImageFont.load_default(15)
    lines = [
        textwrap.shorten(f"{image.patient}: {len(candidates.table)} candidates in {image.series_uid}", 120),
        f"Algorithm output, for research only. Fitted on: {fitted_on}. Each picture is {_TILE_MM} mm wide.",
    ]
    pen.multiline_text((6, 12), "\n".join(lines), "white", font, spacing=8)
    for number, (row, voxels) in enumerate(zip(shown.itertuples(), candidates.voxels, strict=False)):
        left, top = number % _COLUMNS * _TILE, _HEAD + number // _COLUMNS * (_TILE + _CAPTION)
        page.paste(_tile(image, row.slice_index, voxels), (left, top))
        caption = (
            f"{row.rank}: score {row.score:.3f}, {row.diameter_mm:.0f} mm\n"
            f"LPS {row.x_mm:.0f}, {row.y_mm:.0f}, {row.z_mm:.0f} mm"
        )
        pen.multiline_text((left + 6, top + _TILE), caption, "white", font)
    page.save(path)


def _tile(image: Image, index: int, voxels: np.ndarray) -> Pictures.Image:
    view = View.of(image.grid)
    size = round(_TILE * view.side_mm / _TILE_MM)
    mask = np.zeros(image.grid.shape[1:], np.float32)
    mask[*voxels[voxels[:, 0] == index, 1:].T] = 1
    share = view.picture(mask, size)
    inside = share >= share.max() / 2
    pixels = (
        np.rint(255 * picture(image, index, size, Scaling())).astype(np.uint8)[..., None].repeat(3, axis=2)
    )
    pixels[ndimage.binary_dilation(inside, iterations=3) ^ ndimage.binary_dilation(inside, iterations=2)] = (
        _OUTLINE
    )
    top, left = np.argwhere(inside).mean(axis=0).astype(int) - _TILE // 2
    return Pictures.fromarray(pixels).crop((left, top, left + _TILE - 3, top + _TILE - 3))
