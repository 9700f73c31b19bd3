"""A frozen backbone on only those patches of a plane that lie near the lung."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch.nn.functional import layer_norm

from lesionprobe.base.errors import InputError
from lesionprobe.detection.planes import Plane, canvas_patches
from lesionprobe.detection.settings import PlaneSettings
from lesionprobe.encoders.catalog import Backbone
from lesionprobe.encoders.frozen import Encoder


class LungEncoder(Encoder):
    def __init__(
        self,
        backbone: Backbone,
        weights: str | Path,
        settings: PlaneSettings,
        device: str = "auto",
        precision: str = "auto",
    ) -> None:
        super().__init__(backbone, weights, canvas_patches(settings, backbone.patch_size), device, precision)
        if getattr(self._model, "rope", None) is not None or self._model.pos_embed is None:
            raise InputError(
                "The detector leaves patches out, so it needs a backbone with learned positions, unlike "
                f"{backbone.name}."
            )
        self.patch = backbone.patch_size
        # What the model adds to the patches: its prefix tokens, then a position for each place.
        self._start = self._model._pos_embed(torch.zeros(1, self.grid**2, self.width, device=self.device))[0]

    @torch.inference_mode()
    def tokens(self, plane: Plane, blocks: Sequence[int]) -> torch.Tensor:
        """float16 (patches, blocks, width), each normalised, for ascending `blocks` that count from 1."""
        model, prefix = self._model, self._model.num_prefix_tokens
        patches = (plane.patches.to(self.device) - self._mean) / self._std
        embedded = (
            patches.flatten(1) @ model.patch_embed.proj.weight.flatten(1).T + model.patch_embed.proj.bias
        )
        state = model.norm_pre(
            torch.cat([self._start[:prefix], embedded + self._start[prefix + plane.places]])[None]
        )
        found = []
        with torch.autocast(self.device.type, torch.bfloat16, self.dtype != torch.float32):
            for number, block in enumerate(model.blocks[: blocks[-1]], 1):
                state = block(state)
                if number in blocks:
                    found.append(layer_norm(state[0, prefix:].float(), (self.width,)))
        return torch.stack(found, dim=1).half().cpu()
