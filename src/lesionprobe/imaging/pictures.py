"""Slices as a backbone takes them: upright squares with values from 0 to 1."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from lesionprobe.imaging.images import Image, open_image
from lesionprobe.imaging.view import View, brightness


@dataclass(frozen=True)
class Scaling:
    """Which intensities become 0 and 1: a fixed `window` (HU), or percentiles of each series."""

    method: Literal["auto", "window", "percentile"] = "auto"
    window: tuple[float, float] = (-1000, 400)

    def limits(self, image: Image) -> tuple[float, float]:
        if self.method == "window" or (self.method == "auto" and image.modality == "CT"):
            return self.window
        low, high = image.intensity_range
        return low, high if high > low else low + 1


def picture(image: Image, index: int, size: int, scaling: Scaling) -> np.ndarray:
    """One slice as float32 (size, size) in [0, 1]. It is clipped first, so that padding does not bleed in."""
    values = brightness(image.read(index), scaling.limits(image), image.inverted)
    return View.of(image.grid).picture(values, size)


def each_slice(slices: pd.DataFrame, stores: Mapping[str, str | Path]) -> Iterator[tuple[Image, int]]:
    """The image and index of each row of `slices` (series, slice_index). `stores` maps series to paths."""
    for series, rows in groupby(zip(slices.series, slices.slice_index, strict=True), lambda row: row[0]):
        image = open_image(stores[series])
        for _, index in rows:
            yield image, int(index)


def by_series(stores: Iterable[str | Path]) -> dict[str, Path]:
    """Paths of image or mask stores, keyed by the series whose folder they lie in."""
    return {Path(store).parent.name: Path(store) for store in stores}
