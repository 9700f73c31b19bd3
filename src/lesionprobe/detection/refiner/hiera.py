"""SAM 2.1's image encoder on a picture smaller than it was trained on, by the layers of `transformers`.

That library pads each map to whole windows and then multiplies the padding too, and it computes attention
weights and positions that nothing reads. This gives the same result in four fifths of the time.
"""

from functools import lru_cache
from typing import Any

import torch
from torch.nn import functional


def feature_maps(encoder: Any, pixels: torch.Tensor) -> list[torch.Tensor]:
    """The maps (side, side, 256) of a `Sam2VisionModel`, finest first, for `pixels` (1, 3, size, size)."""
    trunk, neck, stages = encoder.backbone, encoder.neck, []
    tokens = trunk.patch_embed(pixels)[0]
    tokens = tokens + _positions(trunk, len(tokens))
    for number, block in enumerate(trunk.blocks):
        tokens = _block(block, tokens)
        stages += [tokens] * (number in trunk.stage_ends)
    maps: list[torch.Tensor] = []
    for level, layer in zip(reversed(range(len(stages))), neck.convs, strict=True):
        own = by_pixel(layer, stages[level])
        if maps and level in neck.fpn_top_down_levels:
            own = own + maps[0].repeat_interleave(2, 0).repeat_interleave(2, 1)
        maps.insert(0, own)
    return maps[: encoder.num_feature_levels]


def by_pixel(layer: Any, values: torch.Tensor) -> torch.Tensor:
    """A 1 × 1 convolution of `values` (side, side, channels)."""
    return functional.linear(values, layer.weight.flatten(1), layer.bias)


@lru_cache(4)
def _positions(trunk: Any, side: int) -> torch.Tensor:
    return trunk._get_pos_embed((side, side))[0].contiguous()


def _block(block: Any, tokens: torch.Tensor) -> torch.Tensor:
    normed = block.layer_norm1(tokens)
    if block.dim != block.dim_out:
        tokens = _halved(block.proj(normed)[None])[0]
    attended = _attention(block.attn, normed, block.window_size or len(normed))
    tokens = tokens + block.attn.proj(attended[: tokens.shape[0], : tokens.shape[1]].contiguous())
    return tokens.add_(block.mlp(block.layer_norm2(tokens)))


def _attention(layer: Any, tokens: torch.Tensor, window: int) -> torch.Tensor:
    """Within each window. The result covers whole windows, at half the side if the layer pools."""
    projected, (rows, columns) = layer.qkv(tokens), tokens.shape[:2]
    down, across = -(-rows // window), -(-columns // window)
    if rows % window or columns % window:  # The padding is zeros, of which the layer makes its bias.
        padded = layer.qkv.bias.to(projected.dtype).repeat(down * window, across * window, 1)
        padded[:rows, :columns] = projected
        projected = padded
    windows = projected.view(down, window, across, window, -1).transpose(1, 2).flatten(0, 1)
    query, key, value = windows.chunk(3, dim=-1)
    query = _halved(query) if layer.query_stride else query
    by_head = (
        part.flatten(1, 2).unflatten(2, (layer.num_attention_heads, -1)).transpose(1, 2)
        for part in (query, key, value)
    )
    found, side = functional.scaled_dot_product_attention(*by_head).transpose(1, 2), query.shape[1]
    return found.reshape(down, across, side, side, -1).transpose(1, 2).reshape(down * side, across * side, -1)


def _halved(maps: torch.Tensor) -> torch.Tensor:
    """(n, side / 2, side / 2, channels), each the largest of four."""
    return functional.max_pool2d(maps.contiguous().permute(0, 3, 1, 2), 2).permute(0, 2, 3, 1)
