"""Frozen encoders from a crop (n, n, n), with values from 0 to 1, to a latent (channels, 7, 7, 7).

A picture's crop and latent have a depth of 1.
"""

import pickle
import re
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from timm.models.vision_transformer import Block
from torch import nn
from torch.nn.functional import interpolate

from lesionprobe.base.errors import InputError
from lesionprobe.base.hardware import pick_device, pick_precision
from lesionprobe.encoders.running.frozen import FrozenEncoder
from lesionprobe.encoders.shapes import THREE_DINO_BLOCKS
from lesionprobe.forecast.cohort import SIDE

_PATCH = 16


class SliceEncoder:
    """A 2D backbone on a 7 × 7 grid, over axial slabs. A token is the mean of `slabs` of its last block's.

    For an earlier block, make the encoder with that many `blocks`.
    """

    def __init__(self, encoder: FrozenEncoder, slabs: int) -> None:
        self._encoder, self._slabs = encoder, slabs

    def __call__(self, crop: np.ndarray) -> np.ndarray:
        pictures = slab_pictures(crop, self._slabs, self._encoder.size)
        width = self._encoder.widths[-1]
        tokens = self._encoder(pictures).tokens[-1, ..., :width].astype(np.float32)
        # Unit tokens are scaled to channels of about 1, like those of a norm layer.
        pooled = tokens.reshape(-1, min(self._slabs, len(crop)), SIDE, SIDE, width).mean(axis=1) * width**0.5
        return np.moveaxis(pooled, -1, 0)


class ThreeDino(nn.Module):
    """3DINO's one-channel ViT-L over 16³ patches.

    The sizes are arguments only so that tests can shrink them.
    """

    def __init__(self, width: int = 1024, depth: int = THREE_DINO_BLOCKS, heads: int = 16) -> None:
        super().__init__()
        norm: Any = partial(nn.LayerNorm, eps=1e-6)
        self.patch_embed = nn.ModuleDict({"proj": nn.Conv3d(1, width, _PATCH, _PATCH)})
        self.cls_token = nn.Parameter(torch.zeros(1, 1, width))
        self.pos_embed = nn.Parameter(torch.zeros(1, 1 + SIDE**3, width))
        self.blocks = nn.Sequential(
            *(Block(width, heads, qkv_bias=True, init_values=1.0, norm_layer=norm) for _ in range(depth))
        )
        self.norm = norm(width)

    def load(self, path: str | Path) -> None:
        """Strictly, from the teacher's backbone. The checkpoint keeps its blocks in chunks of six."""
        try:
            teacher = torch.load(path, map_location="cpu", weights_only=True)["teacher"]
            names = {
                key: re.sub(r"^blocks\.\d+\.", "blocks.", key.removeprefix("backbone."))
                for key in teacher
                if key.startswith("backbone.")
            }
            self.load_state_dict({name: teacher[key] for key, name in names.items() if name != "mask_token"})
        except (KeyError, RuntimeError, pickle.UnpicklingError, EOFError) as error:
            raise InputError(
                f"{path} is not the 3DINO checkpoint ({type(error).__name__}: {error})"
            ) from error

    def forward(self, volumes: torch.Tensor, block: int | None = None) -> torch.Tensor:
        """(batch, 1, 112, 112, 112) to (batch, width, 7, 7, 7), from `block` through the final norm."""
        tokens = self.patch_embed["proj"](volumes).flatten(2).mT
        tokens = torch.cat([self.cls_token.expand(len(tokens), -1, -1), tokens], dim=1) + self.pos_embed
        return self.norm(self.blocks[:block](tokens))[:, 1:].mT.unflatten(2, (SIDE,) * 3)


class VolumeEncoder:
    """3DINO, which gets the crop from −1 to 1 with the slice axis last, as NIfTI files are loaded."""

    def __init__(
        self,
        model: ThreeDino,
        weights: str | Path,
        device: str = "auto",
        precision: str = "auto",
        block: int | None = None,
    ) -> None:
        check_block(block, len(model.blocks))
        self._block = block
        model.load(weights)
        self._device = pick_device(device)
        self._model = model.eval().to(self._device)
        reduced = pick_precision(precision, self._device) == torch.bfloat16
        self.precision = "bfloat16" if reduced else "float32"

    @torch.inference_mode()
    def __call__(self, crop: np.ndarray) -> np.ndarray:
        if len(crop) == 1:
            raise InputError(
                "3dino takes volumes, and these visits are pictures. Choose another forecast.encoder."
            )
        volume = 2 * _enlarged(crop, (SIDE * _PATCH,) * 3).permute(2, 1, 0).to(self._device) - 1
        with torch.autocast(self._device.type, torch.bfloat16, self.precision == "bfloat16"):
            return self._model(volume[None, None], self._block)[0].permute(0, 3, 2, 1).float().cpu().numpy()


def slab_pictures(crop: np.ndarray, slabs: int, size: int) -> np.ndarray:
    """(7 × `slabs`, size, size): the means of equally thick axial slabs of a crop. A picture has one."""
    if len(crop) == 1:
        return _enlarged(crop, (1, size, size)).numpy()
    return _enlarged(crop, (SIDE * slabs * 4, size, size)).reshape(-1, 4, size, size).mean(dim=1).numpy()


def check_block(block: int | None, depth: int) -> None:
    if block and block > depth:
        raise InputError(f"forecast.block is {block}, but the encoder has {depth} blocks.")


def _enlarged(crop: np.ndarray, size: tuple[int, ...]) -> torch.Tensor:
    return interpolate(torch.from_numpy(crop).float()[None, None], size, mode="trilinear")[0, 0]
