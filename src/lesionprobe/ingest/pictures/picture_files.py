"""Which files are pictures, and their grey values. Importing this loads neither NumPy nor Pillow."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np

ENDINGS = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp")


def is_picture(path: str | Path) -> bool:
    """Whether the name ends as that of a PNG, JPEG, TIFF or BMP file does. The file is not opened."""
    return str(path).lower().endswith(ENDINGS)


def read_picture(path: str | Path, channel: str | int | None = None) -> "tuple[np.ndarray, list[str]]":
    """The values (pages, rows, columns) as displayed, and notes of what was done beyond plain reading.

    Raises InputError, without the file's name, if it is missing, damaged or too large.

    Args:
        channel: `red`, `green`, `blue` or a number from 0. `grey` and None give the brightness.

    Example:
        flair, notes = read_picture("TCGA_DU_5849_19950405_20.tif", channel="green")
    """
    import numpy as np

    from lesionprobe.ingest.pictures.picture_pages import read_pages

    values, notes = zip(*(page.grey(channel) for page in read_pages(Path(path))), strict=True)
    return np.stack(values), list(dict.fromkeys(note for own in notes for note in own))
