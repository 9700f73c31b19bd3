"""The detector's second stage, which turns a series' canvases into its probabilities and its outline."""

import json
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from scipy import ndimage, special

from lesionprobe.base.errors import InputError
from lesionprobe.base.hashing import checksum
from lesionprobe.detection.canvases import Canvases
from lesionprobe.detection.card import OUTLINER, read_card, write_card
from lesionprobe.detection.decoder import Decoder
from lesionprobe.detection.outlines import Rule
from lesionprobe.detection.planes import FLOOR

_FORMAT_VERSION = 1
_FINAL = "final"  # the outliner that has seen every labelled patient
_LEAST = special.expit(np.float32(FLOOR + 1e-3))


def probability_of(logits: np.ndarray) -> np.ndarray:
    """With exactly 0 for what was not looked at."""
    return np.maximum(special.expit(logits) - _LEAST, 0)


@dataclass(frozen=True)
class Outliner:
    """Without a `decoder` it passes on the first probe's probabilities.

    `blend` is the deviation, in slices, of the Gaussian that mixes neighbouring slices' probabilities.
    """

    decoder: Decoder | None = None
    rule: Rule = field(default_factory=Rule)
    blend: float = 0.0

    def cells(self, canvases: Canvases) -> np.ndarray:
        """float32 probabilities (slices, cells, cells)."""
        logits = self.decoder.logits(canvases) if self.decoder else canvases.first.float()
        values = probability_of(logits.numpy())
        if not (self.blend and canvases.gapless and len(canvases) > 1):
            return values
        return ndimage.gaussian_filter1d(values, self.blend, axis=0) * (values > 0)

    def maps(self, first: np.ndarray, canvases: Canvases | None) -> np.ndarray:
        """float32 probabilities (slices, 256, 256), given the `first` probe's in that shape."""
        if self.decoder is None or canvases is None:
            return first
        if not self.decoder.adds:
            return canvases.to_maps(torch.from_numpy(self.cells(canvases)))
        change = canvases.to_maps(self.decoder.logits(canvases) - canvases.first)
        return probability_of(special.logit(np.minimum(first + _LEAST, 1 - _LEAST)) + change) * (first > 0)


def save_outliners(path: str | Path, outliners: Mapping[str, Outliner], fold_of: Mapping[str, int]) -> None:
    """`fold_of` names, for each patient, the outliner that has not seen their outline."""
    state = {
        f"{name}/{key}": value.contiguous()
        for name, one in outliners.items()
        for key, value in (one.decoder.state_dict() if one.decoder else {}).items()
    }
    settings = {name: [*one.rule, one.blend] for name, one in outliners.items()}
    # One entry, because the order of several is random, and the file's checksum would change.
    about = {"format_version": _FORMAT_VERSION, "outliners": settings, "fold_of": fold_of}
    save_file(state, path, {"about": json.dumps(about)})


def open_outliners(path: str | Path) -> tuple[dict[str, Outliner], dict[str, int]]:
    """The inverse of `save_outliners`."""
    with safe_open(path, "pt") as file:
        about = json.loads(file.metadata()["about"])
    if about["format_version"] > _FORMAT_VERSION:
        raise InputError(f"{path} has format version {about['format_version']}. Upgrade lesionprobe.")
    state, outliners = load_file(path), {}
    for name, (*rule, blend) in about["outliners"].items():
        own = {key.partition("/")[2]: value for key, value in state.items() if key.startswith(f"{name}/")}
        outliners[name] = Outliner(Decoder.of(own) if own else None, Rule(*rule), blend)
    return outliners, about["fold_of"]


def add_outliner(first: str | Path, folder: str | Path, outliner: Outliner, **facts: Any) -> None:
    """Write the detector `first` to `folder` with an outliner. `facts` are further entries of its card."""
    folder, card = Path(folder), read_card(first)
    folder.mkdir(parents=True, exist_ok=True)
    for name in card["sha256"]:
        shutil.copyfile(Path(first, name), folder / name)
    save_outliners(folder / OUTLINER, {_FINAL: outliner}, {})
    card["sha256"][OUTLINER], card["threshold"] = checksum(folder / OUTLINER), outliner.rule.threshold
    write_card(folder, card | facts)  # type: ignore[arg-type]


def final_outliner(folder: str | Path) -> Outliner:
    """Of a detector's folder. One that has only its first probe gets an outliner without a decoder."""
    card = read_card(folder)
    if OUTLINER in card["sha256"]:
        return open_outliners(Path(folder, OUTLINER))[0][_FINAL]
    return Outliner(None, Rule(card.get("threshold", 0.5)))
