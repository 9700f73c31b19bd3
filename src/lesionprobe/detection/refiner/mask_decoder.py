"""SAM 2.1's mask decoder, by the layers of `transformers`, with the same result in about half the time.

A prompt has about nine tokens, and a picture a thousand. So each projection of the picture's tokens is moved
over to the prompt's, and the enlarged maps are put in order only at the end.
"""

from typing import Any

import torch
from torch.nn import functional


def nested(values: torch.Tensor, side: int) -> torch.Tensor:
    """A square map as (cells, channels): by the `side` × `side` coarse cells, then by quarters of each."""
    levels, channels = (len(values) // side).bit_length() - 1, values.shape[2]
    split = values.reshape(side, *[2] * levels, side, *[2] * levels, channels)
    order = [axis for level in range(levels + 1) for axis in (level, levels + 1 + level)]
    return split.permute(*order, -1).reshape(-1, channels)


def decode(
    decoder: Any, maps: list[torch.Tensor], places: torch.Tensor, prompts: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor]:
    """The logits (prompts, 3, rows, columns) and the predicted overlaps (prompts, 3).

    Args:
        maps: the `nested` maps of a picture, finest first.
        places: the embedding of each coarse cell's position, (cells, channels).
        prompts: their embeddings, (prompts, points, channels).
    """
    fine, middle, image = maps
    asking = torch.cat([decoder.obj_score_token.weight, decoder.iou_token.weight, decoder.mask_tokens.weight])
    start = torch.cat([asking.expand(len(prompts), -1, -1), prompts], dim=1)
    tokens, image, mixer = start, image[None], decoder.transformer
    for layer in mixer.layers:
        placed = (tokens if layer.skip_first_layer_pe else tokens + start)[None]
        own = layer.self_attn(query=placed, key=placed, value=tokens[None])[0][0]
        tokens, keys = layer.layer_norm1(own if layer.skip_first_layer_pe else tokens + own), image + places
        tokens = layer.layer_norm2(
            tokens + _read(layer.cross_attn_token_to_image, tokens + start, keys, image)
        )
        tokens = layer.layer_norm3(tokens + layer.mlp(tokens))
        image = layer.layer_norm4(
            _told(layer.cross_attn_image_to_token, keys, tokens + start, tokens).add_(image)
        )
    tokens = tokens + _read(mixer.final_attn_token_to_image, tokens + start, image + places, image)
    tokens, norm = mixer.layer_norm_final_attn(tokens), decoder.upscale_layer_norm
    cells = _enlarged(decoder.upscale_conv1, image, middle)
    cells = functional.gelu(
        functional.layer_norm(cells, norm.normalized_shape, norm.weight, norm.bias, norm.eps)
    )
    cells = functional.gelu(_enlarged(decoder.upscale_conv2, cells, fine))
    # The first mask is the one that the model gives when it is asked for only one.
    networks = list(enumerate(decoder.output_hypernetworks_mlps))[1:]
    weights = torch.stack([network(tokens[:, 2 + number]) for number, network in networks], dim=1)
    side = round(len(places) ** 0.5)
    logits = (weights @ cells.mT).unflatten(2, (side, side, 2, 2, 2, 2)).permute(0, 1, 2, 4, 6, 3, 5, 7)
    overlaps = decoder.iou_prediction_head(tokens[:, 1])[:, 1:]
    return logits.reshape(len(prompts), -1, 4 * side, 4 * side), overlaps


def _by_head(layer: Any, tokens: torch.Tensor) -> torch.Tensor:
    return tokens.unflatten(-1, (layer.num_attention_heads, -1)).transpose(1, 2)


def _head_weights(layer: Any, projection: Any) -> torch.Tensor:
    return projection.weight.unflatten(0, (layer.num_attention_heads, -1))


def _read(layer: Any, tokens: torch.Tensor, keys: torch.Tensor, image: torch.Tensor) -> torch.Tensor:
    """The tokens attend to the image. The keys' bias is the same for all cells, and so drops out."""
    queries = _by_head(layer, layer.q_proj(tokens) * layer.scaling) @ _head_weights(layer, layer.k_proj)
    means = ((queries.flatten(1, 2) @ keys.mT).softmax(dim=-1) @ image).view(queries.shape)
    values = (means @ _head_weights(layer, layer.v_proj).mT).transpose(1, 2).flatten(2)
    return layer.o_proj(values + layer.v_proj.bias)


def _told(layer: Any, queries: torch.Tensor, keys: torch.Tensor, tokens: torch.Tensor) -> torch.Tensor:
    """The image attends to the tokens."""
    keys, heads = _by_head(layer, layer.k_proj(keys) * layer.scaling), layer.num_attention_heads
    scores = (keys @ _head_weights(layer, layer.q_proj)).flatten(1, 2) @ queries.mT
    scores = scores.unflatten(1, (heads, -1)) + keys @ layer.q_proj.bias.view(heads, -1, 1)
    values = _by_head(layer, layer.v_proj(tokens)) @ layer.o_proj.weight.T.unflatten(0, (heads, -1))
    # Each head's weights sum to 1, so the heads can share the bias among them.
    return scores.softmax(dim=2).flatten(1, 2).mT @ (values + layer.o_proj.bias / heads).flatten(1, 2)


def _enlarged(layer: Any, cells: torch.Tensor, added: torch.Tensor) -> torch.Tensor:
    """A transposed 2 × 2 convolution of `nested` cells, and a map of the finer ones."""
    found = cells @ layer.weight.permute(0, 2, 3, 1).flatten(1)
    return found.view(len(cells), *added.shape).add_(added + layer.bias)
