"""Fetch a backbone's published weights, check them, and keep them under timm's names."""

import pickle
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import hf_hub_download
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file

from lesionprobe.base.errors import InputError
from lesionprobe.base.hashing import checksum
from lesionprobe.base.jobs import log
from lesionprobe.encoders.catalog import Backbone
from lesionprobe.encoders.layouts import LAYOUTS
from lesionprobe.encoders.timm_models import build_model


def prepare_weights(backbone: Backbone, destination: str | Path) -> None:
    """Write the strictly loaded model as safetensors, with the source's checksum in its metadata."""
    model = build_model(backbone)
    digest = "untrained"
    if not backbone.untrained:
        source = Path(backbone.weights) if backbone.weights else _download(backbone, model)
        digest = checksum(source)
        if backbone.sha256 not in (None, digest):
            raise InputError(
                f"{source} is not the weights of {backbone.name!r}: its SHA-256 is {digest}, "
                f"not {backbone.sha256}. Other weights need a backbone entry under another name."
            )
        try:
            model.load_state_dict(LAYOUTS[backbone.layout](_read(source), model), strict=True)
        except (InputError, RuntimeError, pickle.UnpicklingError, SafetensorError, EOFError) as error:
            raise InputError(f"{source} does not fit backbone {backbone.name!r}: {error}") from error
    log.info("%s: weights %s", backbone.name, digest)
    state = {key: tensor.contiguous() for key, tensor in model.state_dict().items()}
    save_file(state, destination, metadata={"format_version": "1", "source_sha256": digest})


def _download(backbone: Backbone, model: Any) -> Path:
    cure = f"give a local file: backbones: [{{name: {backbone.name}, weights: path/to/{backbone.filename}}}]"
    repository = backbone.repository or model.pretrained_cfg.get("hf_hub_id")
    if not repository:
        raise InputError(f"timm knows no weights for backbone {backbone.name!r}, so {cure}")
    try:
        return Path(hf_hub_download(repository, backbone.filename))
    except Exception as error:  # the hub client raises HTTP, OS and its own errors, with no common base
        log.info("download failed: %r", error)
        raise InputError(
            f"Could not download {backbone.filename} of {repository} for backbone {backbone.name!r} "
            f"({type(error).__name__}). Fetch it from huggingface.co by other means, and {cure}"
        ) from error


def _read(path: Path) -> dict[str, Any]:
    if path.suffix == ".safetensors":
        return load_file(path)
    return torch.load(path, map_location="cpu", weights_only=True)
