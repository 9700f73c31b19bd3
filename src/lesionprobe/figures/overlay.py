"""A slice with its outline, to check a mask's place by eye.

Drawn without matplotlib, since every series has one.
"""

import textwrap
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

SIZE = 640
_OUTLINE, _ORGAN = (0, 229, 255), (255, 176, 0)
_LINE_PIXELS, _LINE_LETTERS = 20, 78


def draw_overlay(
    picture: np.ndarray, lesion: np.ndarray, organ: np.ndarray, caption: Sequence[str], path: str | Path
) -> None:
    """All three are (SIZE, SIZE): grey values from 0 to 1, and two boolean masks.

    Outlines lie just outside.
    """
    pixels = np.repeat(np.rint(255 * picture.clip(0, 1)).astype(np.uint8)[..., None], 3, axis=2)
    for mask, colour in ((organ, _ORGAN), (lesion, _OUTLINE)):
        grown = np.asarray(Image.fromarray(mask.astype(np.uint8)).filter(ImageFilter.MaxFilter(3))) > 0
        pixels[grown & ~mask] = colour
    lines = [line for text in caption for line in textwrap.wrap(text, _LINE_LETTERS, max_lines=6)]
    page = Image.new("RGB", (SIZE, SIZE + _LINE_PIXELS * len(lines) + 10))
    page.paste(Image.fromarray(pixels))
    ImageDraw.Draw(page).multiline_text(
        (6, SIZE + 4), "\n".join(lines), "white", ImageFont.load_default(15), spacing=5
    )
    page.save(path)
