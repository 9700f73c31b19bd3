"""Pictures to check a mask or a registration by eye.

There is one for every series or patient, so they are drawn without matplotlib, which is slow to load.
"""

import textwrap
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

SIZE = 640
_OUTLINE, _ORGAN = (0, 229, 255), (255, 176, 0)
_LINE_PIXELS, _LETTER_PIXELS = 20, 8


def draw_overlay(
    picture: np.ndarray, lesion: np.ndarray, organ: np.ndarray, caption: Sequence[str], path: str | Path
) -> None:
    """`picture` is grey or RGB from 0 to 1, and the masks boolean (rows, columns).

    Outlines lie just outside.
    """
    height, width = lesion.shape
    pixels = np.rint(255 * picture.clip(0, 1).reshape(height, width, -1) * np.ones(3)).astype(np.uint8)
    for mask, colour in ((organ, _ORGAN), (lesion, _OUTLINE)):
        grown = np.asarray(Image.fromarray(mask.astype(np.uint8)).filter(ImageFilter.MaxFilter(3))) > 0
        pixels[grown & ~mask] = colour
    lines = [line for text in caption for line in textwrap.wrap(text, width // _LETTER_PIXELS, max_lines=6)]
    page = Image.new("RGB", (width, height + _LINE_PIXELS * len(lines) + 10))
    page.paste(Image.fromarray(pixels))
    ImageDraw.Draw(page).multiline_text(
        (6, height + 4), "\n".join(lines), "white", ImageFont.load_default(15), spacing=5
    )
    page.save(path)


def draw_registration(
    images: np.ndarray, core: np.ndarray, visits: Sequence[str], caption: Sequence[str], path: str | Path
) -> None:
    """Three planes through `images` (visits, z, y, x), and each later visit laid over the first."""
    tiles, outlines = [], []
    for axis in range(3):
        # Coronal and sagittal planes have the head at the top.
        planes, lesion = (
            values.take(len(core) // 2, axis - 3)[..., :: -1 if axis else 1, :] for values in (images, core)
        )
        grey = planes.astype(np.float32) / max(float(images.max()), 1e-6)
        pairs = [(own, own) for own in grey] + [(grey[0], own) for own in grey[1:]]
        tiles.append(np.hstack([np.dstack([first, second, first]) for first, second in pairs]))
        outlines.append(np.hstack([lesion] * len(pairs)))
    picture, outline = (np.vstack(rows).repeat(3, axis=0).repeat(3, axis=1) for rows in (tiles, outlines))
    columns = ", ".join([*visits, *(f"{name} (green) over {visits[0]}" for name in visits[1:])])
    draw_overlay(
        picture,
        outline,
        np.zeros_like(outline),
        [*caption, f"Columns: {columns}. Outline: the first lesion."],
        path,
    )
