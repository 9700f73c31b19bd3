"""A series' own slices as the backbone saw them, and the way between their cells and the detector's maps.

A *canvas* is the square that the backbone sees of a slice. A *cell* is one of the 4 × 4 parts of a patch on
it. A *map* is an upright square that covers the whole slice.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch.nn import functional

from lesionprobe.detection.planes import CELLS, FLOOR, MAP_SIZE, Plane, as_canvas
from lesionprobe.detection.projection import Projection

ARRAYS = ("tokens", "seen", "pixels", "first")


@dataclass(frozen=True)
class Canvases:
    """All that an outliner reads of a series, so that it can be fitted and applied without the backbone.

    Attributes:
        tokens: float16 (slices, grid, grid, width), reduced by a `Projection`, and 0 where not `seen`.
        seen: bool (slices, grid, grid), the patches near the organ.
        pixels: float16 (slices, cells, cells), the brightness from 0 to 1.
        first: float16 (slices, cells, cells), the logits of the probe that was fitted on implants.
        box: the canvas's top, left and side, as shares of a map's side.
        gapless: whether no slice is missing.
        strangeness: how far the series' mean token lies from that of the fitting images, in deviations.
    """

    tokens: torch.Tensor
    seen: torch.Tensor
    pixels: torch.Tensor
    first: torch.Tensor
    box: Sequence[float]
    gapless: bool
    strangeness: float

    def __len__(self) -> int:
        return len(self.tokens)

    def only(self, indices: np.ndarray) -> Self:
        """With just those slices."""
        return replace(self, **{name: getattr(self, name)[indices] for name in ARRAYS})

    def look_of(self, maps: np.ndarray) -> list[float] | None:
        """The mean token, weighted by probabilities (slices, 256, 256). None if they are all 0."""
        cells = to_cells(maps, self.box, self.pixels.shape[1]).float()
        weights = functional.avg_pool2d(cells, CELLS) ** 2 * self.seen
        if not weights.any():
            return None
        rows = weights > 1e-3 * weights.max()
        return (weights[rows] @ self.tokens[rows].float() / weights[rows].sum()).round(decimals=3).tolist()

    def to_maps(self, cells: torch.Tensor) -> np.ndarray:
        """float32 (slices, 256, 256) from (slices, cells, cells). Beyond the canvas its rim goes on."""
        top, left, side = self.box
        return _resampled(cells, (-top / side, -left / side, 1 / side), MAP_SIZE).numpy()


def to_cells(maps: np.ndarray, box: Sequence[float], cells: int) -> torch.Tensor:
    """float16 (slices, cells, cells): the mean of square `maps` (slices, side, side) in each cell."""
    return functional.avg_pool2d(_resampled(torch.from_numpy(maps), box, 2 * cells), 2).half()


class CanvasCollector:
    """Keeps what `Canvases` need of each axial plane, while the detector goes through a scan."""

    def __init__(self, projection: Projection, positions: np.ndarray, grid: int) -> None:
        self._projection, self._positions, self._grid = projection, positions, grid
        self._tokens = torch.zeros(len(positions), grid**2, projection.axes.shape[1], dtype=torch.half)
        self._seen = torch.zeros(len(positions), grid**2, dtype=torch.bool)
        self._pixels = torch.zeros(len(positions), grid * CELLS, grid * CELLS, dtype=torch.half)
        self._sum = torch.zeros_like(projection.mean)

    def add(self, plane: Plane, tokens: torch.Tensor) -> None:
        """`tokens` (patches, blocks, width) are those of the plane's places."""
        index, standard = np.abs(self._positions - plane.at_mm).argmin(), self._projection.standardise(tokens)
        self._tokens[index, plane.places] = (standard @ self._projection.axes).half()
        self._seen[index, plane.places] = True
        brightness = functional.adaptive_avg_pool2d(plane.patches[:, 1], CELLS).flatten(1)
        self._pixels[index] = as_canvas(brightness, plane.places, self._grid)
        self._sum += standard.sum(dim=0)

    def canvases(self, logits: np.ndarray, box: Sequence[float], gapless: bool) -> Canvases:
        """`logits` (slices, 256, 256) are the first probe's."""
        tokens, seen = (own.unflatten(1, (self._grid, self._grid)) for own in (self._tokens, self._seen))
        first = to_cells(logits, box, self._grid * CELLS).clamp(FLOOR, -FLOOR)
        strangeness = self._projection.distance(self._sum / max(int(seen.sum()), 1))
        return Canvases(tokens, seen, self._pixels, first, box, gapless, strangeness)


def _resampled(squares: torch.Tensor, box: Sequence[float], size: int) -> torch.Tensor:
    top, left, side = box
    steps = (torch.arange(size) + 0.5) / size * side
    where = torch.stack(torch.meshgrid(left + steps, top + steps, indexing="xy"), dim=-1)[None]
    return functional.grid_sample(
        squares.float()[None], 2 * where - 1, padding_mode="border", align_corners=False
    )[0]
