"""Read the DICOM series of a manifest into an image store."""

from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from lesionprobe.errors import InputError
from lesionprobe.imaging.geometry import Grid
from lesionprobe.imaging.images import SeriesInfo, write_image
from lesionprobe.imaging.pixels import decode


def write_series(manifest: dict[str, Any], output: str | Path) -> None:
    """Raises InputError if the series cannot be used."""
    if manifest["problem"]:
        raise InputError(manifest["problem"])
    info = SeriesInfo(**manifest["series"])
    write_image(output, Grid(**manifest["grid"]), info, lambda: _slices(info, manifest["rescale"]))


def _slices(info: SeriesInfo, rescale: list[list[float]]) -> Iterator[np.ndarray]:
    files, frames = info.source["files"], info.source["frames"]
    for name, group in groupby(range(len(files)), files.__getitem__):
        indices = list(group)
        try:
            stored = decode(Path(info.source["folder"], name), [frames[index] for index in indices])
            for index, values in zip(indices, stored, strict=True):
                slope, intercept = rescale[index]
                yield values.astype(np.float64) * slope + intercept
        except InputError as error:
            raise InputError(f"{name}: {error}") from error
