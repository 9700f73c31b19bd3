"""The encoder that the depth study, the detector and the forecast share."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from lesionprobe.base.hardware import computing_in, pick_device, pick_precision
from lesionprobe.base.spans import spans
from lesionprobe.base.workers import worker_count, workers
from lesionprobe.encoders.backends.alignment import to_grid
from lesionprobe.encoders.backends.network import Maps, Network
from lesionprobe.encoders.catalog import Backbone
from lesionprobe.encoders.encoder import Encoding
from lesionprobe.encoders.running.squares import as_pictures, as_square
from lesionprobe.encoders.weights.prepared import open_network


class FrozenEncoder:
    """A backbone with its prepared weights, whose tokens lie on `grid` × `grid` patches.

    A model with patches of its own runs at `grid` × its patch size, and any other at about `size` pixels.
    With `blocks`, only that many are run. `load_encoder` makes one without a file of prepared weights.

    size: the side in pixels at which the model runs.
    depth, widths, width: the number of blocks, the width of each, and the largest.
    strides: the pixels between two cells of each block's own map, before it is brought to the grid.
    leaves_patches_out: whether `tokens_at` runs on the wanted patches alone.
    takes_colour: whether the model sees three channels.
    side_by_side: whether several threads should each run it on pictures of their own.
    batch: the number of pictures that go through the model at once.
    """

    # If a factory returns this encoder, this gives its model afresh, to be fitted to the study's grid.
    reload_network: Callable[[], Network] | None = None

    def __init__(
        self,
        backbone: Backbone,
        weights: str | Path | Network,
        grid: int,
        device: str = "auto",
        precision: str = "auto",
        blocks: int | None = None,
        size: int = 224,
    ) -> None:
        self.network = network = weights if isinstance(weights, Network) else open_network(backbone, weights)
        self._geometry = geometry = network.fit(grid, size)
        self.device = pick_device(device)
        network.mean, network.std = backbone.mean or network.mean, backbone.std or network.std
        self.dtype = network.place(self.device, pick_precision(precision, self.device))
        self._mean, self._std = (
            torch.tensor(values, dtype=torch.float32, device=self.device).view(-1, 1, 1).expand(3, 1, 1)
            for values in (network.mean, network.std)
        )
        self.backbone, self.grid, self.size = backbone, grid, geometry.size
        self.strides, self.widths = geometry.strides[:blocks], geometry.widths[:blocks]
        self.depth, self.width = len(self.widths), max(self.widths)
        self.leaves_patches_out = network.leaves_patches_out
        self.takes_colour = network.takes_colour
        self.side_by_side = network.thread_safe and self.device.type == "cpu"
        self.batch = 64 if self.device.type == "cuda" else 8

    def __repr__(self) -> str:
        return (
            f"<FrozenEncoder {self.backbone.name}: depth {self.depth}, width {self.width}, "
            f"{self.grid} × {self.grid} patches at {self.size} px, on {self.device}>"
        )

    @property
    def precision(self) -> str:
        """What the setting came to: float32, bfloat16 or int8."""
        return str(self.dtype).removeprefix("torch.")

    def __call__(self, pictures: np.ndarray | Iterable[np.ndarray]) -> Encoding:
        """Encode pictures with values in [0, 1]: a stack, a list of any sizes, or a single one.

        Each is (rows, columns), with any 1 or 3 channels first or last. A model for grey gets colours
        blended. An array (3, rows, columns) is a stack of three.
        A picture that is not square is centred on black, and the grid covers that square.
        """
        squares = [
            as_square(picture, self.size, number, self.takes_colour)
            for number, picture in enumerate(as_pictures(pictures))
        ]
        # A worker for each share of a batch is faster than all threads on each small operation.
        shared = self.side_by_side and len(squares) >= worker_count()
        step = -(-min(self.batch, len(squares)) // worker_count()) if shared else self.batch
        with workers(shared) as pool:
            shares = [squares[span] for span in spans(len(squares), step)]
            parts = list(pool.map(self._encode, shares))
        if len(parts) == 1:
            return parts[0]
        tokens, attention = zip(*parts, strict=True)
        return Encoding(
            np.concatenate(tokens, axis=1),
            None if attention[0] is None else np.concatenate(attention, axis=1),
        )

    @torch.inference_mode()
    def tokens_at(self, picture: torch.Tensor, places: torch.Tensor, blocks: Sequence[int]) -> torch.Tensor:
        """float16 (places, blocks, width) on the CPU: each block's raw output, at mean 0 and deviation 1.

        `picture` is a square (3, side, side) or (side, side) in [0, 1]. `places` index the grid, and `blocks`
        count from 1. The width is that of the widest of these blocks, and the others end in zeros.
        """
        image, places = picture.to(self.device).float().expand(1, 3, -1, -1), places.to(self.device)
        if image.shape[-1] != self.size:
            image = functional.interpolate(image, self.size, mode="bilinear", antialias=True)
        only = places if self.leaves_patches_out else None
        with self.autocast():
            maps = self.network.probe_maps((image - self._mean) / self._std, max(blocks), only)
        found = torch.zeros(
            len(places), len(blocks), max(self.widths[n - 1] for n in blocks), dtype=torch.half
        )
        for column, number in enumerate(blocks):
            raw = (
                maps[number - 1][0]
                if only is not None
                else self._on_grid(maps[number - 1], number - 1)[0, places]
            )
            found[:, column, : raw.shape[1]] = functional.layer_norm(raw.float(), raw.shape[1:])
        return found

    @torch.inference_mode()
    def own_maps(self, squares: Sequence[np.ndarray], count: int) -> Maps:
        """At least the first `count` blocks as the model gives them, for `squares` of the encoder's size."""
        with self.autocast():
            return self.network.maps(self.normalised(squares), count)

    def normalised(self, squares: Sequence[np.ndarray]) -> torch.Tensor:
        """(pictures, 3, size, size) on the device, as the model takes them."""
        planes = np.stack(
            np.broadcast_arrays(*(np.moveaxis(np.atleast_3d(square), 2, 0) for square in squares))
        )
        return (torch.from_numpy(planes).to(self.device) - self._mean) / self._std

    @torch.inference_mode()
    def _encode(self, squares: Sequence[np.ndarray]) -> Encoding:
        maps = self.own_maps(squares, self.depth)
        shape = (self.depth, len(squares), self.grid**2, self.width)
        tokens = torch.zeros(shape, dtype=torch.half, device=self.device)
        for layer, width in enumerate(self.widths):
            tokens[layer, ..., :width] = functional.normalize(
                self._on_grid(maps.blocks[layer], layer), dim=-1
            )
        if maps.attention is None:
            return Encoding(tokens.cpu().numpy(), None)
        side = maps.blocks[0].shape[1]
        rows = self._on_grid(maps.attention[: self.depth].reshape(-1, side, side, 1), 0)
        # A patch's attention is a share of the whole, so it grows with the patch's area.
        return Encoding(tokens.cpu().numpy(), (rows * (side / self.grid) ** 2).view(shape[:3]).cpu().numpy())

    def _on_grid(self, cells: torch.Tensor, layer: int) -> torch.Tensor:
        return to_grid(cells.to(self.device), self._geometry, layer, self.grid)

    def autocast(self) -> Any:
        return computing_in(self.dtype, self.device)
