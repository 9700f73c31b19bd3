"""One series as the explorer's page reads it. Places are as in `viewed.py`."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lesionprobe.detection.prediction import AUTOMATIC, open_prediction
from lesionprobe.evaluation.detector.outline_dice import dice_of
from lesionprobe.explorer.layers import Layers
from lesionprobe.explorer.viewed import edge_path, series_layout, slice_picture
from lesionprobe.imaging.images import Image, open_image
from lesionprobe.imaging.masks import Mask, open_mask
from lesionprobe.imaging.padding import content_box
from lesionprobe.imaging.pictures import Scaling
from lesionprobe.imaging.view import View


@dataclass
class ShownSeries:
    """`mask_path` is None for an unlabelled series, and `probabilities` for one that no detector has seen.

    `candidates` are its rows of `candidates.tsv`, and `size` is the most pixels along a side of a slice.
    """

    series: str
    image_path: Path
    mask_path: Path | None
    probabilities: Path | None
    candidates: pd.DataFrame
    layers: Mapping[str, Layers]
    scaling: Scaling
    size: int

    @cached_property
    def image(self) -> Image:
        return open_image(self.image_path)

    @cached_property
    def mask(self) -> Mask | None:
        return open_mask(self.mask_path, self.image) if self.mask_path else None

    @cached_property
    def found(self) -> np.ndarray | None:
        """The detector's outline, bool (slices, rows, columns). A mask that it learnt from is not its own."""
        found = open_prediction(self.probabilities, self.image) if self.probabilities else None
        return found.outline if found and found.source == AUTOMATIC else None

    @cached_property
    def view(self) -> View:
        return View.of(self.image.grid)

    @cached_property
    def key_slices(self) -> list[int]:
        """Those with a lesion, a score or a candidate that passes, or else the middle one."""
        scored = (index for one in self.layers.values() for index in one.rows.get(self.series, ()))
        passing = self.candidates.slice_index[self.candidates.passes] if len(self.candidates) else []
        marked = {*(self.mask.lesion_slices if self.mask else ()), *scored, *map(int, passing)}
        return sorted(marked) or [self.image.grid.shape[0] // 2]

    def other_slices(self) -> list[int]:
        """The nearest to a key slice first."""
        indices = np.arange(self.image.grid.shape[0])
        distances = np.abs(indices[:, None] - self.key_slices).min(axis=1)
        return np.argsort(distances, kind="stable")[len(self.key_slices) :].tolist()

    def facts(self) -> dict[str, Any]:
        """`square` is the x, y, width and height of what the encoder saw, over which the patches lie."""
        (height, width), (down, right) = self.view.shape, self.view.spacing
        across, tall = self.view.side_mm / right, self.view.side_mm / down
        return series_layout(self.image, self.scaling.limits(self.image)) | {
            "square": [(width - across) / 2, (height - tall) / 2, across, tall],
            "start": self._first_shown(),
            "candidates": [self._candidate(row) for row in self.candidates.itertuples()],
        }

    def picture(self, index: int, deep: bool) -> dict[str, Any]:
        limits = self.scaling.limits(self.image)
        return slice_picture(self.image, index, limits, size=self.size, lossy=True, deep=deep)

    def scores(self, index: int) -> list[str | None]:
        """By backbone, without the padding, which no table counts either."""
        content = np.zeros(self.image.grid.shape[1:], bool)
        if any(index in one.rows.get(self.series, ()) for one in self.layers.values()):
            low, high = self.scaling.limits(self.image)
            content[content_box((self.image.read(index) - low) / (high - low))] = True
        return [
            one.packed(self.series, index, self.view.coverage(content, one.grid) > 0)
            for one in self.layers.values()
        ]

    def slice(self, index: int, deep: bool) -> dict[str, Any]:
        """`deep` is as in `slice_picture`."""
        shown: dict[str, Any] = {"picture": self.picture(index, deep), "scores": self.scores(index)}
        if self.mask:
            shown["truth"] = edge_path(self.view.upright(truth := self.mask.readers(index) > 0))
        if self.found is not None:
            shown["found"] = edge_path(self.view.upright(self.found[index]))
            if self.mask and not self.mask.boxed and (shown["truth"] or shown["found"]):
                dice = dice_of(self.found[index] & ~self.mask.ignored(index), truth)
                shown |= {} if dice is None else {"dice": round(dice, 3)}
        return shown

    def _first_shown(self) -> int:
        """The largest lesion slice, if possible among those that were scored."""
        scored = {index for one in self.layers.values() for index in one.rows.get(self.series, ())}
        if (mask := self.mask) and mask.lesion_slices:
            return max(mask.lesion_slices, key=lambda at: (at in scored, np.count_nonzero(mask.readers(at))))
        if len(self.candidates) and self.candidates.passes.iloc[0]:
            return int(self.candidates.slice_index.iloc[0])
        return self.key_slices[len(self.key_slices) // 2]

    def _candidate(self, row: Any) -> dict[str, Any]:
        down, right = (row.column, row.row) if self.view.transpose else (row.row, row.column)
        height, width = self.view.shape
        return {
            "rank": int(row.rank),
            "score": round(float(row.score), 3),
            "passes": bool(row.passes),
            "slice": int(row.slice_index),
            "x": float(width - 0.5 - right if self.view.flip_right else right + 0.5),
            "y": float(height - 0.5 - down if self.view.flip_down else down + 0.5),
        }
