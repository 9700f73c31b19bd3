"""timm's models as networks: ViTs by their blocks, and all others by their stages."""

from typing import Any

import torch
from timm.layers import PatchEmbed
from timm.models import VisionTransformer

from lesionprobe.base.hardware import has_bfloat16
from lesionprobe.encoders.backends.alignment import Geometry, centred, traced
from lesionprobe.encoders.backends.attention import ClassAttention
from lesionprobe.encoders.backends.int8 import calibration_pictures, quantise
from lesionprobe.encoders.backends.network import Maps, Network, is_stage, takes_grey
from lesionprobe.encoders.backends.timm_models import is_vit, set_grid, vit_patch
from lesionprobe.encoders.catalog import Backbone


def timm_network(model: Any, backbone: Backbone) -> Network:
    return _Vit(model, backbone) if is_vit(model) else _Stages(model)


class _Timm(Network):
    def __init__(self, model: Any) -> None:
        super().__init__(model, model.pretrained_cfg["mean"], model.pretrained_cfg["std"])
        self._model = model
        self.takes_colour = not takes_grey(model)
        self._channels = slice(None) if self.takes_colour else slice(1, 2)

    def _run(self, images: torch.Tensor, blocks: range | None, **options: Any) -> list[torch.Tensor]:
        if blocks is not None:
            options |= {"indices": list(blocks), "stop_early": True}
        return self._model.forward_intermediates(
            images[:, self._channels], intermediates_only=True, **options
        )


class _Vit(_Timm):
    patch: int

    def __init__(self, model: Any, backbone: Backbone) -> None:
        super().__init__(model)
        self._backbone, self.patch = backbone, vit_patch(model)
        self.thread_safe = not backbone.factory
        # In the other families, every block needs the whole grid for its relative or rotary positions.
        self.leaves_patches_out = isinstance(model, VisionTransformer) and isinstance(
            model.patch_embed, PatchEmbed
        )
        self.plain_vit = model if self.leaves_patches_out else None

    def fit(self, grid: int, size: int) -> Geometry:
        set_grid(self._model, self._backbone, grid)
        depth, self._size = len(self._model.blocks), grid * self.patch
        return Geometry(
            grid * self.patch, (self.patch,) * depth, (self._model.embed_dim,) * depth, (0.0,) * depth
        )

    def place(self, device: torch.device, dtype: torch.dtype) -> torch.dtype:
        # Only the products are reduced. The residual stream and the norms stay float32.
        layers = [module for module in self._model.blocks.modules() if isinstance(module, torch.nn.Linear)]
        if dtype == torch.int8:
            mean, std = (
                torch.tensor(values).view(-1, 1, 1).expand(3, 1, 1) for values in (self.mean, self.std)
            )
            quantise(layers, lambda: self.maps((calibration_pictures(self._size) - mean) / std))
            return dtype
        for layer in layers:
            layer.to(dtype)
            if dtype == torch.bfloat16 and device.type == "cpu" and has_bfloat16(device):
                _pack(layer)
        return super().place(device, dtype)

    def maps(self, images: torch.Tensor, count: int | None = None) -> Maps:
        grid = images.shape[-1] // self.patch
        with ClassAttention() as attention:
            blocks = self._run(images, range(count or len(self._model.blocks)), norm=True, output_fmt="NLC")
        prefix = 0 if self._model.cls_token is None else self._model.num_prefix_tokens
        return Maps(
            [block.unflatten(1, (grid, grid)) for block in blocks],
            attention.to_patches(len(blocks), prefix, grid**2),
        )

    def probe_maps(self, image: torch.Tensor, count: int, places: torch.Tensor | None) -> list[torch.Tensor]:
        if places is None:
            grid = image.shape[-1] // self.patch
            return [
                block.unflatten(1, (grid, grid)) for block in self._run(image, range(count), output_fmt="NLC")
            ]
        model, prefix, blocks = self._model, self._model.num_prefix_tokens, []
        # Once every token has its position, the others can go.
        state = model._pos_embed(model.patch_embed(image[:, self._channels]))
        state = model.norm_pre(
            state[:, torch.cat([torch.arange(prefix, device=places.device), prefix + places])]
        )
        for block in model.blocks[:count]:
            state = block(state)
            blocks.append(state[:, prefix:])
        return blocks


class _Stages(_Timm):
    """A CNN, or a model that is built for one size of picture, such as a Swin transformer."""

    _stem = 0

    def fit(self, grid: int, size: int) -> Geometry:
        settings = self._model.pretrained_cfg
        native = settings["input_size"][-1]
        with torch.no_grad():
            maps = self._run(torch.zeros(1, 3, native, native), None)
        self._stem = sum(not is_stage(one.shape[-1], native) for one in maps)
        self._depth = len(maps) - self._stem
        if not settings.get("fixed_input_size"):
            try:
                return centred(self.shapes, size)
            except (AssertionError, RuntimeError):  # Its windows or skip connections need round sizes.
                pass
        return traced(self.shapes, native, self._model)

    def maps(self, images: torch.Tensor, count: int | None = None) -> Maps:
        stages = self._run(images, range(self._stem, self._stem + (count or self._depth)))
        return Maps([stage.permute(0, 2, 3, 1) for stage in stages])


def _pack(linear: Any) -> None:
    """Lay the weights out for oneDNN once, and not in every call. The result is the same, bit for bit."""
    onednn = torch.ops.mkldnn
    packed, bias = onednn._reorder_linear_weight(linear.weight), linear.bias
    linear.forward = lambda values: onednn._linear_pointwise(values.bfloat16(), packed, bias, "none", [], "")
