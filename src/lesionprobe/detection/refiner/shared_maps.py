"""What the refiner made of a picture, kept for the other jobs of a run, which look at the same windows."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

import torch
from safetensors.torch import load, save

from lesionprobe.base.jobs import run_cache

_MOST = 500  # pictures, of up to 2 MB each


def once_a_run(key: str, encode: Callable[[], list[torch.Tensor]]) -> list[torch.Tensor]:
    """The tensors of `encode`, or those that a job of this run has kept under that `key`, on the CPU."""
    if not (folder := run_cache()):
        return encode()
    with suppress(FileNotFoundError):
        return [values for _, values in sorted(load((folder / key).read_bytes()).items())]
    maps = encode()
    with suppress(OSError):  # On a full disk, the next job encodes it again.
        if len(list(folder.iterdir())) < _MOST:
            with NamedTemporaryFile(dir=folder, delete=False) as file:
                file.write(save({str(number): values.cpu() for number, values in enumerate(maps)}))
            Path(file.name).replace(folder / key)
    return maps
