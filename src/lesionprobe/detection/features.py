"""What the frozen encoder and the first probe made of an image. Later steps need no backbone.

A *canvas* is the square that the backbone sees of a slice. A *cell* is one of the 4 × 4 parts of a patch on
it. A *map* is an upright square that covers the whole slice.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from scipy import special
from torch.nn import functional

from lesionprobe.detection.probe.planes import CELLS, FLOOR, MAP_SIZE
from lesionprobe.files.storage import HeldStore, Store
from lesionprobe.imaging.refusals import accepted

KIND = "reading"
ARRAYS = ("tokens", "seen", "pixels", "hues", "first")
LEAST = special.expit(np.float32(FLOOR + 1e-3))


@dataclass(frozen=True)
class Features:
    """Training needs only the attributes up to `ood_score`.

    Attributes:
        tokens: float16 (slices, grid, grid, width), reduced by a `Projection`, and 0 where not `seen`.
        seen: bool (slices, grid, grid), the patches near the organ.
        pixels: float16 (slices, cells, cells), the brightness from 0 to 1.
        hues: float16 (slices, 2, cells, cells), by how much the red and the blue channel exceed that.
        first: float16 (slices, cells, cells), the logits of the probe that was fitted on implants, or
            without one their floor.
        box: the canvas's top, left and side, as shares of a map's side.
        gapless: whether no slice is missing.
        ood_score: how far the image's mean token lies from that of the fitting images, in deviations.
        maps: float32 (slices, 256, 256), that probe's probabilities, or those of the 3D networks.
        positions, cell_mm: of the slices (slices,), and the side of a map's pixel, in mm.
        surrounded: bool (slices,), the slices that had every neighbour that the detector reads.
        whole: whether it was read as its recipe wants, with no gap.
    """

    tokens: torch.Tensor
    seen: torch.Tensor
    pixels: torch.Tensor
    hues: torch.Tensor
    first: torch.Tensor
    box: Sequence[float]
    gapless: bool
    ood_score: float
    maps: np.ndarray = field(default_factory=lambda: np.empty(0))
    positions: np.ndarray = field(default_factory=lambda: np.empty(0))
    cell_mm: float = 1
    surrounded: np.ndarray = field(default_factory=lambda: np.empty(0))
    whole: bool = True

    def __len__(self) -> int:
        return len(self.tokens)

    def only(self, indices: np.ndarray) -> Self:
        """What training needs of just those slices."""
        return replace(self, **{name: getattr(self, name)[indices] for name in ARRAYS})

    def to_maps(self, cells: torch.Tensor) -> np.ndarray:
        """float32 (slices, 256, 256) from (slices, cells, cells). Beyond the canvas its rim goes on."""
        top, left, side = self.box
        return resampled(cells, (-top / side, -left / side, 1 / side), MAP_SIZE).numpy()

    def store(self, patient: str, checksum: str) -> HeldStore:
        """With the `patient` and the `checksum` of its image."""
        attrs = {name: getattr(self, name) for name in ("box", "gapless", "cell_mm", "whole")}
        attrs |= {"strangeness": self.ood_score, "patient": patient}
        arrays = {name: getattr(self, name).numpy() for name in ARRAYS}
        arrays |= {"values": self.maps, "positions": self.positions, "surrounded": self.surrounded}
        return HeldStore(KIND, attrs | {"status": "ok", "checksum": checksum}, arrays)


class Labelled(NamedTuple):
    """A series to learn from. `target` is float16 (slices, cells, cells): the lesion's share of each cell."""

    features: Features
    target: torch.Tensor


def open_features(store: Store, for_training: bool = False) -> Features:
    attrs = accepted(store).attrs
    arrays: dict[str, Any] = {name: torch.from_numpy(store.load(name)) for name in ARRAYS if name in store}
    arrays.setdefault("hues", torch.zeros_like(arrays["pixels"])[:, None].expand(-1, 2, -1, -1))
    if not for_training:
        arrays |= {name: store.load(name) for name in ("positions", "surrounded")} | {
            "maps": store.load("values")
        }
    facts = {name: attrs[name] for name in ("box", "gapless", "cell_mm", "whole")}
    return Features(**arrays, **facts, ood_score=attrs["strangeness"])


def probability_of(logits: np.ndarray) -> np.ndarray:
    """With exactly 0 for what was not looked at."""
    return np.maximum(special.expit(logits) - LEAST, 0)


def to_cells(maps: np.ndarray, box: Sequence[float], cells: int) -> torch.Tensor:
    """float16 (slices, cells, cells): the mean of square `maps` (slices, side, side) in each cell."""
    return functional.avg_pool2d(resampled(torch.from_numpy(maps), box, 2 * cells), 2).half()


def resampled(squares: torch.Tensor, box: Sequence[float], size: int) -> torch.Tensor:
    """float32 (n, size, size): the `box` (top, left, side) of `squares` (n, side, side), whose side is 1."""
    top, left, side = box
    steps = (torch.arange(size) + 0.5) / size * side
    where = torch.stack(torch.meshgrid(left + steps, top + steps, indexing="xy"), dim=-1)[None]
    return functional.grid_sample(
        squares.float()[None], 2 * where - 1, padding_mode="border", align_corners=False
    )[0]


def enlarged(by_patch: torch.Tensor) -> torch.Tensor:
    """(n, channels, cells, cells) from (n, channels, grid, grid), bilinear."""
    return functional.interpolate(by_patch, scale_factor=CELLS, mode="bilinear")


def in_cells(patches: torch.Tensor) -> torch.Tensor:
    """(n, cells, cells) from (n, grid, grid): each cell as its patch."""
    return patches.repeat_interleave(CELLS, 1).repeat_interleave(CELLS, 2)
