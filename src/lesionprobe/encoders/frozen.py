"""One pass through a frozen backbone gives the tokens and the attention of every block."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from safetensors.torch import load_file
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from lesionprobe.base.hardware import has_bfloat16, pick_device, pick_precision
from lesionprobe.encoders.catalog import Backbone
from lesionprobe.encoders.timm_models import build_model, set_grid


class Encoding(NamedTuple):
    """Patches are in row-major order of the upright picture.

    tokens: float16 (blocks, pictures, patches, width), through the final norm and at unit length.
    attention: float32 (blocks, pictures, patches), class-to-patch and mean over heads. None where the model
    has no class token.
    """

    tokens: np.ndarray
    attention: np.ndarray | None


class Encoder:
    """A backbone with its prepared weights, for pictures of `size` = grid × patch size pixels a side.

    With `blocks`, only that many are run.
    """

    def __init__(
        self,
        backbone: Backbone,
        weights: str | Path,
        grid: int,
        device: str = "auto",
        precision: str = "auto",
        blocks: int | None = None,
    ) -> None:
        model = build_model(backbone)
        model.load_state_dict(load_file(weights), strict=True)
        set_grid(model, backbone, grid)
        model.blocks = model.blocks[:blocks]
        self.device = pick_device(device)
        self.dtype = pick_precision(precision, self.device)
        # Only the products are reduced. The residual stream and the norms stay float32.
        for module in model.blocks.modules():
            if isinstance(module, torch.nn.Linear):
                module.to(self.dtype)
                if self.dtype == torch.bfloat16 and self.device.type == "cpu" and has_bfloat16(self.device):
                    _pack(module)
        self._model = model.to(self.device)
        self._mean, self._std = (
            torch.tensor(given or model.pretrained_cfg[key], device=self.device).view(3, 1, 1)
            for key, given in (("mean", backbone.mean), ("std", backbone.std))
        )
        self.grid = grid
        self.size = grid * backbone.patch_size
        self.depth: int = len(model.blocks)
        self.width: int = model.embed_dim
        self.has_attention: bool = model.cls_token is not None

    @torch.inference_mode()
    def __call__(self, pictures: np.ndarray) -> Encoding:
        """Encode grey pictures (pictures, size, size) with values in [0, 1]."""
        images = (torch.as_tensor(pictures, device=self.device)[:, None] - self._mean) / self._std
        reduced = self.dtype != torch.float32
        with _ClassAttention() as attention, torch.autocast(self.device.type, torch.bfloat16, reduced):
            blocks = self._model.forward_intermediates(
                images, norm=True, output_fmt="NLC", intermediates_only=True
            )
        tokens = torch.stack([functional.normalize(block.float(), dim=-1).half() for block in blocks])
        if not self.has_attention:
            return Encoding(tokens.cpu().numpy(), None)
        if len(attention.rows) != self.depth:
            raise RuntimeError(f"{len(attention.rows)} attention calls were seen in {self.depth} blocks")
        rows = torch.stack(attention.rows)[..., self._model.num_prefix_tokens :]
        return Encoding(tokens.cpu().numpy(), rows.cpu().numpy())


def _pack(linear: Any) -> None:
    """Lay the weights out for oneDNN once, and not in every call. The result is the same, bit for bit."""
    onednn = torch.ops.mkldnn
    packed, bias = onednn._reorder_linear_weight(linear.weight), linear.bias
    linear.forward = lambda values: onednn._linear_pointwise(values.bfloat16(), packed, bias, "none", [], "")


class _ClassAttention(TorchFunctionMode):
    """Records the class token's row of each fused attention call.

    The call's own queries and keys have been through RoPE and any norm, whatever the architecture, and the
    fast kernel still does the model's work.
    """

    def __init__(self) -> None:
        super().__init__()
        self.rows: list[torch.Tensor] = []

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if func is functional.scaled_dot_product_attention:
            query, key = args[:2]
            with torch.autocast(query.device.type, enabled=False):
                logits = query[:, :, :1].float() @ key.float().mT
            logits *= kwargs.get("scale") or query.shape[-1] ** -0.5
            if kwargs.get("attn_mask") is not None:  # a relative position bias
                logits += kwargs["attn_mask"][..., :1, :]
            self.rows.append(logits.softmax(dim=-1).mean(dim=1)[:, 0])
        return func(*args, **kwargs)
