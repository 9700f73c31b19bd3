"""One series as the explorer's page reads it.

Places are in pixels of the upright slice, from its top left corner, with x to the right and y down.
"""

import base64
import io
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image as Pictures

from lesionprobe.detection.prediction import AUTOMATIC, open_prediction
from lesionprobe.evaluation.detector.outline_dice import counted, overlap
from lesionprobe.explorer.layers import Layers
from lesionprobe.imaging.images import Image, open_image
from lesionprobe.imaging.masks import Mask, open_mask
from lesionprobe.imaging.pictures import Scaling, shown_slice
from lesionprobe.imaging.view import View
from lesionprobe.ingest.volumes.volume_frame import VolumeFrame

_SIDES = ("AP", "RL", "RL")  # The patient's directions at the left and right of each standard plane.


def edge_path(mask: np.ndarray) -> str:
    """The exact edge of a bool (rows, columns) mask, as an SVG path.

    Example:
        >>> edge_path(np.array([[False, True, True]]))
        'M1 0h2M1 1h2M1 0v1M3 0v1'
    """
    parts = []
    for values, step in ((mask, "M{1} {0}h{2}"), (mask.T, "M{0} {1}v{2}")):
        edges = np.diff(values, axis=0, prepend=False, append=False)
        ends = np.argwhere(np.diff(edges, axis=1, prepend=False, append=False)).tolist()
        parts += [
            step.format(*start, stop[1] - start[1]) for start, stop in zip(ends[::2], ends[1::2], strict=True)
        ]
    return "".join(parts)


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
        return {
            "count": self.image.grid.shape[0],
            "width": width,
            "height": height,
            "aspect": width * right / (height * down),
            "square": [(width - across) / 2, (height - tall) / 2, across, tall],
            "sides": _SIDES[int(np.abs(self.image.grid.normal).argmax())] if self._is_oriented() else "",
            "start": self._first_shown(),
            "candidates": [self._candidate(row) for row in self.candidates.itertuples()],
        }

    def slice(self, index: int, outlines: bool = True) -> dict[str, Any]:
        values = shown_slice(self.image, index, self.scaling.limits(self.image))
        picture, jpeg = (
            Pictures.fromarray(np.rint(255 * self.view.upright(values)).astype(np.uint8)),
            io.BytesIO(),
        )
        picture.thumbnail((self.size, self.size))
        picture.save(jpeg, "JPEG", quality=88)
        shown: dict[str, Any] = {"jpeg": base64.b64encode(jpeg.getvalue()).decode()}
        shown["scores"] = [
            one.packed(self.series, index, self.view.unpadded(one.grid)) for one in self.layers.values()
        ]
        if outlines and self.mask:
            shown["truth"] = edge_path(self.view.upright(self.mask.readers(index) > 0))
        if outlines and self.found is not None:
            shown["found"] = edge_path(self.view.upright(self.found[index]))
        return shown

    def dice(self) -> float | None:
        """Of the detector's outline with all that any reader outlined. None without an outline."""
        if not self.mask or not self.mask.lesion_slices or self.mask.boxed or self.found is None:
            return None
        common, size = overlap(counted(self.found, self.mask), truth := self.mask.lesion_voxels())
        return round(2 * common / (size + int(truth.sum())), 3)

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

    def _is_oriented(self) -> bool:
        source = self.image.source
        if "frame" in source:
            return not source.get("picture") and not VolumeFrame.from_json(source["frame"]).unoriented
        return "frames" in source and source.get("placed", True)
