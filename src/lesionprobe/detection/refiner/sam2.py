"""SAM 2.1 (Ravi et al., 2024) as a `Refiner`, and the file of its weights."""

import hashlib
import json
import threading
from collections import OrderedDict
from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import groupby
from math import isqrt
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch.nn import functional

from lesionprobe.base.errors import InputError
from lesionprobe.base.hardware import computing_in, pick_device, pick_precision
from lesionprobe.base.jobs import log
from lesionprobe.detection.refiner.hiera import by_pixel, feature_maps
from lesionprobe.detection.refiner.mask_decoder import decode, nested
from lesionprobe.detection.refiner.protocol import Prompt
from lesionprobe.detection.refiner.shared_maps import once_a_run

REPOSITORY = "facebook/sam2.1-hiera-tiny"
_PARTS = ("vision_encoder", "prompt_encoder", "mask_decoder", "shared_image_embedding", "no_memory_embedding")
_MEAN, _STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_SMALL, _LARGE = 256, 512  # px. It was trained at 1024, which has four times the pixels of the larger.
_KEPT_PICTURES, _KEPT_PROMPTS = 256, 12  # about 0.8 GB at most


def prepare_sam2(folder: str | Path | None, destination: str | Path) -> None:
    """Write the parts that outline a still picture, in float16. Without a `folder`, they are downloaded."""
    cure = (
        f"Put config.json and model.safetensors of huggingface.co/{REPOSITORY} into a folder and name it in "
        "detect.refiner_weights, or set detect.refiner: none."
    )
    try:
        config, weights = (
            Path(folder, name) if folder else Path(hf_hub_download(REPOSITORY, name))
            for name in ("config.json", "model.safetensors")
        )
    except Exception as error:  # the hub client raises HTTP, OS and its own errors, with no common base
        log.info("download failed: %r", error)
        raise InputError(f"Could not download the refiner ({type(error).__name__}). {cure}") from error
    try:
        described = json.dumps(json.loads(config.read_bytes()), sort_keys=True)
        state = {key: value.half() for key, value in load_file(weights).items() if key.startswith(_PARTS)}
        _build(described, state)
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        raise InputError(f"{weights.parent} holds no SAM 2.1: {str(error)[:200]}. {cure}") from error
    save_file(state, destination, {"config": described})


def _build(config: str, state: dict[str, torch.Tensor]) -> Any:
    from transformers import Sam2Config, Sam2Model  # It takes seconds, which a run without it is spared.

    with torch.device("meta"):
        model = Sam2Model(Sam2Config.from_dict(json.loads(config)))
    model.load_state_dict({key: value.float() for key, value in state.items()}, assign=True)
    return model.eval().requires_grad_(False)


class _Seen(NamedTuple):
    """A picture's float16 `maps`, finest first, and the logits and the qualities of its latest prompts."""

    maps: list[torch.Tensor]
    answers: dict[Prompt, tuple[torch.Tensor, torch.Tensor]]


class Sam2:
    """Three outlines for each prompt. It keeps what it made of recent pictures, as that takes most time.

    An outline's quality is the overlap that the model predicts for it, times the share of it that stays when
    its logit's cut-off moves from −1 to 1. `weights` is the file of `prepare_sam2`.
    """

    def __init__(self, weights: str | Path, device: str = "auto", precision: str = "auto") -> None:
        self._weights, self._device = weights, pick_device(device)
        self._dtype = pick_precision(precision, self._device)
        self._seen, self._lock = OrderedDict[str, _Seen](), threading.Lock()

    @torch.inference_mode()
    def outlines(self, picture: np.ndarray, prompts: Sequence[Prompt]) -> tuple[np.ndarray, np.ndarray]:
        digest = hashlib.sha1(np.ascontiguousarray(picture).data, usedforsecurity=False).hexdigest()
        key = f"{digest}-{self._device.type}-{self._dtype}"
        with self._lock:
            _, seen = self._model, self._seen.pop(key, None)  # Only one thread must build the model.
        maps, answers = seen or _Seen(once_a_run(key, lambda: self._encode(picture)), {})
        new = sorted((prompt for prompt in dict.fromkeys(prompts) if prompt not in answers), key=_length)
        for alike in [list(group) for _, group in groupby(new, _length)]:
            answers.update(zip(alike, self._decode(maps, alike, len(picture)), strict=True))
        logits, predicted = (torch.cat([answers[prompt][part] for prompt in prompts]) for part in (0, 1))
        with self._lock:
            self._seen[key] = _Seen(maps, dict(list(answers.items())[-_KEPT_PROMPTS:]))
            if len(self._seen) > _KEPT_PICTURES:
                self._seen.popitem(last=False)
        logits = logits.float()
        stability = (logits > 1).sum(dim=(1, 2)) / ((logits > -1).sum(dim=(1, 2)) + 1)
        return logits.sigmoid().numpy(), (predicted * stability).numpy()

    @cached_property
    def _model(self) -> Any:
        with safe_open(self._weights, "pt") as file:
            return _build(file.metadata()["config"], load_file(self._weights)).to(self._device)

    def _encode(self, picture: np.ndarray) -> list[torch.Tensor]:
        model = self._model
        pixels = (torch.tensor(picture) - torch.tensor(_MEAN)) / torch.tensor(_STD)
        pixels, size = pixels.permute(2, 0, 1)[None], _SMALL if len(picture) <= _SMALL else _LARGE
        pixels = functional.interpolate(pixels, size, mode="bilinear", antialias=True).to(self._device)
        with computing_in(self._dtype, self._device):
            fine, middle, coarse = feature_maps(model.vision_encoder, pixels)
            fine, middle = (
                by_pixel(model.mask_decoder.conv_s0, fine),
                by_pixel(model.mask_decoder.conv_s1, middle),
            )
        maps = fine, middle, coarse + model.no_memory_embedding[0]
        return [nested(one.half(), len(coarse)) for one in maps]

    def _decode(
        self, maps: list[torch.Tensor], prompts: Sequence[Prompt], size: int
    ) -> list[tuple[torch.Tensor, torch.Tensor]]:
        """Always in float32, since bfloat16 would move the points."""
        model, maps = self._model, [one.to(self._device).float() for one in maps]
        points = torch.tensor([list(map(tuple, _points(prompt))) for prompt in prompts], device=self._device)
        places = points[None, ..., :2].float().flip(-1) / size * model.prompt_encoder.input_image_size - 0.5
        sparse, dense = model.prompt_encoder(places, points[None, ..., 2].long(), None, None)
        maps[2] += dense[0, :, 0, 0]
        logits, predicted = decode(
            model.mask_decoder, maps, _positions(model, isqrt(len(maps[2]))), sparse[0]
        )
        return list(zip(logits.half().cpu(), predicted.cpu(), strict=True))


@lru_cache(4)
def _positions(model: Any, side: int) -> torch.Tensor:
    steps = (torch.arange(side, device=model.device) + 0.5) / side
    cells = torch.stack(torch.meshgrid(steps, steps, indexing="xy"), dim=-1)
    return model.shared_image_embedding(cells).flatten(0, 1)


def _points(prompt: Prompt) -> list[tuple[float, ...]]:
    """Each one's row, column and kind. The model takes a box as its corners, which are kinds 2 and 3."""
    corners = [(*prompt.box[:2], 2.0), (*prompt.box[2:], 3.0)] if prompt.box else []
    return [*corners, *((*one, 1.0) for one in prompt.inside), *((*one, 0.0) for one in prompt.outside)]


def _length(prompt: Prompt) -> int:
    return len(_points(prompt))
