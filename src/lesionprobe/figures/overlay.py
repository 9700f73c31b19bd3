"""Pictures to check a mask or a registration by eye.

There is one for every series or patient, so they are drawn without matplotlib, which is slow to load.
"""

import textwrap
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from lesionprobe.base.colours import ORGAN_OUTLINE, TRUE_OUTLINE

SIZE = 640
_LINE_PIXELS, _LETTER_PIXELS = 20, 8
_WHITE = 253  # The palette of a grey picture ends with the two colours.
_PALETTE = [
    *np.linspace(0, 255, _WHITE + 1).round().astype(int).repeat(3).tolist(),
    *ORGAN_OUTLINE,
    *TRUE_OUTLINE,
]


def draw_overlay(
    picture: np.ndarray, lesion: np.ndarray, organ: np.ndarray, caption: Sequence[str], path: str | Path
) -> None:
    """`picture` is grey or RGB from 0 to 1, and the masks boolean (rows, columns).

    Outlines lie just outside. A grey picture is saved with a palette, which takes a third of the time.
    """
    height, width = lesion.shape
    grey = picture.size == lesion.size
    white, colours = (_WHITE, (_WHITE + 1, _WHITE + 2)) if grey else (255, (ORGAN_OUTLINE, TRUE_OUTLINE))
    pixels = (
        np.rint(white * picture.clip(0, 1)).astype(np.uint8).reshape(lesion.shape if grey else picture.shape)
    )
    for mask, colour in zip((organ, lesion), colours, strict=True):
        pixels[_ring(mask)] = colour
    lines = [line for text in caption for line in textwrap.wrap(text, width // _LETTER_PIXELS, max_lines=6)]
    page = Image.new("L" if grey else "RGB", (width, height + _LINE_PIXELS * len(lines) + 10))
    page.paste(Image.fromarray(pixels))
    ImageDraw.Draw(page).multiline_text(
        (6, height + 4), "\n".join(lines), white if grey else "white", ImageFont.load_default(15), spacing=5
    )
    if grey:
        page.putpalette(_PALETTE)
    page.save(path, compress_level=1)


def _ring(mask: np.ndarray) -> np.ndarray:
    """The pixels outside a mask that touch it at an edge or a corner."""
    padded = np.pad(mask, 1)
    taller = padded[:-2] | padded[1:-1] | padded[2:]
    return (taller[:, :-2] | taller[:, 1:-1] | taller[:, 2:]) & ~mask


def draw_registration(
    images: np.ndarray, core: np.ndarray, visits: Sequence[str], caption: Sequence[str], path: str | Path
) -> None:
    """Three planes through `images` (visits, z, y, x), and each later visit laid over the first."""
    tiles, outlines = [], []
    for axis in range(3 if len(core) > 1 else 1):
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
