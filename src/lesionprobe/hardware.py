"""Where torch computes, and at which precision."""

import torch

from lesionprobe.errors import InputError


def pick_device(setting: str = "auto") -> torch.device:
    if setting == "cuda" and not torch.cuda.is_available():
        raise InputError("compute.device is 'cuda', but torch finds no GPU.")
    return torch.device("cuda" if setting != "cpu" and torch.cuda.is_available() else "cpu")


def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware multiplies bfloat16 itself. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()


def pick_precision(setting: str, device: torch.device) -> torch.dtype:
    reduced = setting == "bfloat16" or (setting == "auto" and has_bfloat16(device))
    return torch.bfloat16 if reduced else torch.float32
