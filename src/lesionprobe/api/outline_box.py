"""One box to one outline, from Python."""

import tempfile
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lesionprobe.anatomy.scaling import load_scaling
from lesionprobe.api.settings import COMPUTE, config_of
from lesionprobe.base.errors import InputError
from lesionprobe.base.given import as_array
from lesionprobe.detection.refiner.boxes import outline_in_box
from lesionprobe.detection.refiner.loading import load_refiner, prepare_refiner
from lesionprobe.detection.refiner.protocol import Refiner
from lesionprobe.detection.refiner.windows import Squares
from lesionprobe.imaging.images import Image
from lesionprobe.ingest.arrays import hold_cohort

_SECTIONS = {
    "cohort": ("modality",),
    "input": ("scaling", "window"),
    "compute": COMPUTE,
    "detect": ("refiner", "refiner_weights"),
}
_BEYOND = 0.25  # of a box, which may lie outside the picture. More suggests that its axes are swapped.


def outline_box(picture: ArrayLike | str | Path, box: Sequence[float], **settings: Any) -> np.ndarray:
    """The lesion in a rough box, as bool (rows, columns). The refiner is loaded once, on first use.

    Args:
        picture: (rows, columns) or (rows, columns, 3), in uint8 or from 0 to 1, or the path of one.
        box: top, left, bottom and right, in pixels, as in `picture[top:bottom, left:right]`.
        settings: keys of the config without their section, such as `refiner`, `window` or `device`.

    Raises:
        InputError: the box is none or lies outside the picture, or the refiner finds nothing in it.

    >>> rows, columns = np.indices((120, 160))
    >>> disc = np.hypot(rows - 50, columns - 100) < 20
    >>> outline = outline_box(0.2 + 0.6 * disc, (28, 77, 73, 122))
    >>> bool((outline & disc).sum() / (outline | disc).sum() > 0.9)
    True
    """
    config = config_of("outline_box", _SECTIONS, settings)
    method, cohort, detect = config["input"]["scaling"], config["cohort"], config["detect"]
    held = hold_cohort([picture], cohort=cohort, as_saved=method != "window" and cohort["modality"] != "CT")
    (image,) = map(Image, held.images.values())
    if image.grid.shape[0] > 1 or "frame" in image.source:
        raise InputError("outline_box takes one picture. For a volume, pass one of its slices as an array.")
    filled = _filled(box, image.grid.shape[1:])
    refiner, _ = _loaded(detect["refiner"], detect["refiner_weights"], *map(config["compute"].get, COMPUTE))
    if refiner is None:
        raise InputError("outline_box needs a refiner.")
    limits = load_scaling("generic", method, config["input"]["window"]).limits(image)
    outline, _ = outline_in_box(refiner, Squares(image, limits), 0, filled)
    if not outline.any():
        raise InputError(f"The refiner found nothing in the box {tuple(box)}.")
    return outline


def _filled(box: Sequence[float], shape: tuple[int, ...]) -> np.ndarray:
    edges = as_array(box, "The box").astype(float)
    if edges.shape != (4,) or not np.isfinite(edges).all() or not (edges[:2] < edges[2:]).all():
        raise InputError(
            f"A box is (top, left, bottom, right), with top < bottom and left < right, not {box}."
        )
    if edges.max() <= 1 and (edges % 1).any():
        raise InputError(f"The box {box} seems to be in shares of the picture. Give it in pixels.")
    inside = edges.clip(0, 2 * shape)
    if (inside[2:] - inside[:2] < (1 - _BEYOND) * (edges[2:] - edges[:2])).any():
        raise InputError(
            f"The box {box} lies outside the picture of {shape[0]} rows and {shape[1]} columns. A box is "
            "(top, left, bottom, right)."
        )
    filled, (top, left) = np.zeros(shape, bool), np.floor(inside[:2]).astype(int)
    bottom, right = np.ceil(inside[2:]).astype(int)
    filled[top:bottom, left:right] = True
    return filled


@cache
def _loaded(name: str, folder: str | None, device: str, precision: str) -> tuple[Refiner | None, object]:
    """With the scratch folder of its weights, which must live as long."""
    scratch = tempfile.TemporaryDirectory()
    weights = prepare_refiner(name, folder, Path(scratch.name, "refiner"))
    return load_refiner(name, weights, device, precision), scratch
