"""Where torch computes, and at which precision."""

import json
import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from importlib.metadata import version
from pathlib import Path

import torch

from lesionprobe.base.errors import InputError
from lesionprobe.base.gpus import take_gpu


def pick_device(setting: str = "auto") -> torch.device:
    """`auto` is the CPU if there is no GPU, or with a warning if torch cannot use it."""
    if setting == "cpu":
        return torch.device("cpu")
    if not torch.cuda.is_available():
        why = _unusable()
        if setting == "cuda":
            raise InputError(f"compute.device is 'cuda', but torch finds no GPU. {why}".strip())
        if why:
            _say_once(f"{why} Computing on the CPU.")
        return torch.device("cpu")
    if isinstance(gpu := take_gpu(), torch.device):
        return gpu
    if setting == "cuda":
        raise InputError(f"compute.device is 'cuda'. {gpu} Install a torch for that GPU, or use the CPU.")
    _say_once(f"{gpu} Computing on the CPU.")
    return torch.device("cpu")


def _unusable() -> str:
    """What is wrong with a GPU that is there, although torch offers none."""
    if torch.cuda.device_count():  # This asks the driver, and starts no CUDA.
        return f"The NVIDIA driver does not run CUDA {torch.version.cuda}, which this torch needs."
    return "lesionprobe does not use Apple's GPU." if torch.backends.mps.is_available() else ""


@cache
def _say_once(message: str) -> None:
    print(f"lesionprobe: {message}", file=sys.stderr)


def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware multiplies bfloat16 itself. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()


def pick_precision(setting: str, device: torch.device) -> torch.dtype:
    """`int8` is for a CPU, and on a GPU means `auto`."""
    if setting == "int8" and device.type == "cpu":
        return torch.int8
    reduced = setting == "bfloat16" or (setting != "float32" and has_bfloat16(device))
    return torch.bfloat16 if reduced else torch.float32


@contextmanager
def computing_in(dtype: torch.dtype, device: torch.device) -> Iterator[None]:
    """At a `pick_precision`. Left alone, a recent NVIDIA card would convolve float32 with ten bits."""
    exact = device.type == "cuda" and dtype == torch.float32
    with (
        torch.autocast(device.type, torch.bfloat16, dtype == torch.bfloat16),
        torch.backends.cudnn.flags(enabled=True, allow_tf32=False) if exact else nullcontext(),
    ):
        yield


def record_compute(path: str | Path, device: str, precision: str | None = None) -> None:
    """Write what the settings come to on this machine, for provenance. `precision` is an encoder's."""
    chosen = pick_device(device)
    processor = f"an {platform.machine()} CPU ({torch.backends.cpu.get_cpu_capability()})"
    record = {
        "device": chosen.type,
        "hardware": torch.cuda.get_device_name(chosen) if chosen.type == "cuda" else processor,
        **{package: version(package) for package in ("torch", "timm")},
    }
    if precision:
        record["precision"] = str(pick_precision(precision, chosen)).removeprefix("torch.")
    Path(path).write_text(json.dumps(record), encoding="utf-8")
