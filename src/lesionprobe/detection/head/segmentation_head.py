"""The detector's second stage, which turns an image's features into its probabilities."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from scipy import ndimage, special

from lesionprobe.base.errors import InputError
from lesionprobe.detection.features import LEAST, Features, probability_of
from lesionprobe.detection.head.decoder import Decoder
from lesionprobe.detection.head.linear import Linear
from lesionprobe.detection.postprocessing.outlines import Thresholds
from lesionprobe.files.upgrades import upgraded_heads

_FORMAT_VERSION = 2
_SETTINGS = ("thresholds", "blend", "width", "knows_healthy")


@dataclass(frozen=True)
class Head:
    """Without a `decoder` it passes on the first probe's probabilities.

    Attributes:
        blend: the deviation, in slices, of the Gaussian that mixes neighbouring slices' probabilities.
        width: that of a usual lesion, as a share of a slice's side, or 0 if no refiner is to draw the edge.
        knows_healthy: whether it was shown an image that is known to have no lesion.
    """

    decoder: Decoder | Linear | None = None
    thresholds: Thresholds = field(default_factory=Thresholds)
    blend: float = 0.0
    width: float = 0.0
    knows_healthy: bool = False

    def cells(self, features: Features) -> np.ndarray:
        """float32 probabilities (slices, cells, cells)."""
        logits = self.decoder.logits(features) if self.decoder else features.first.float()
        values = probability_of(logits.numpy())
        if not (self.blend and features.gapless and len(features) > 1):
            return values
        return ndimage.gaussian_filter1d(values, self.blend, axis=0) * (values > 0)

    def maps(self, features: Features) -> np.ndarray:
        """float32 probabilities (slices, 256, 256)."""
        first = features.maps
        if self.decoder is None:
            return first
        if not self.decoder.adds:
            return features.to_maps(torch.from_numpy(self.cells(features)))
        change = features.to_maps(self.decoder.logits(features) - features.first)
        return probability_of(special.logit(np.minimum(first + LEAST, 1 - LEAST)) + change) * (first > 0)


def save_heads(path: str | Path, heads: Mapping[str, Head], fold_of: Mapping[str, int]) -> None:
    """`fold_of` names, for each patient, the head that has not seen their outline."""
    state = {
        f"{name}/{key}": value.cpu().contiguous()
        for name, head in heads.items()
        for key, value in (head.decoder.state_dict() if head.decoder else {}).items()
    }
    settings = {name: {key: getattr(head, key) for key in _SETTINGS} for name, head in heads.items()}
    # One entry, because the order of several is random, and the file's checksum would change.
    about = {"format_version": _FORMAT_VERSION, "outliners": settings, "fold_of": fold_of}
    save_file(state, path, {"about": json.dumps(about)})


def open_heads(path: str | Path) -> tuple[dict[str, Head], dict[str, int]]:
    """The inverse of `save_heads`."""
    with safe_open(path, "pt") as file:
        about = json.loads(file.metadata()["about"])
    if about["format_version"] > _FORMAT_VERSION:
        raise InputError(f"{path} has format version {about['format_version']}. Upgrade lesionprobe.")
    state, heads = load_file(path), {}
    for name, settings in upgraded_heads(about)["outliners"].items():
        weights = {key.partition("/")[2]: value for key, value in state.items() if key.startswith(f"{name}/")}
        decoder = (Decoder.of if "entry.weight" in weights else Linear.of)(weights) if weights else None
        heads[name] = Head(decoder, **settings | {"thresholds": Thresholds(*settings["thresholds"])})
    return heads, about["fold_of"]


def heads_by_patient(path: str | Path | None) -> dict[str, Head]:
    """For each labelled patient, the head in that file that has not seen their outline."""
    heads, fold_of = open_heads(path) if path else ({}, {})
    return {patient: heads[str(fold)] for patient, fold in fold_of.items()}
