"""Controls that repeat the probe's training without what the backbone has learnt."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from lesionprobe.anatomy.scans import Scan
from lesionprobe.detection.card import BACKBONE, read_card
from lesionprobe.detection.features import LungEncoder
from lesionprobe.detection.fitted_detector import Detector, save_detector, save_held_out
from lesionprobe.detection.fitting import fit_detector
from lesionprobe.detection.settings import FitSettings
from lesionprobe.encoders.catalog import Backbone
from lesionprobe.encoders.prepared import open_network, save_network
from lesionprobe.encoders.weights import prepare_weights
from lesionprobe.imaging.images import Image

PIXELS = Backbone("pixels", factory="lesionprobe.detection.refits:pixels")
_HELD_OUT, _PATCH = "held_out.safetensors", 14


def pixels() -> torch.nn.Module:
    """An encoder whose tokens are a patch's raw pixels, after a constant that survives their normalising."""
    count = 3 * _PATCH**2
    layer = torch.nn.Conv2d(3, count + 2, _PATCH, _PATCH)
    with torch.no_grad():
        layer.weight[:2], layer.weight[2:] = 0, torch.eye(count).view(-1, 3, _PATCH, _PATCH)
        layer.get_parameter("bias")[:] = torch.tensor([-50, 50, *[0] * count])
    return layer


def write_untrained(backbone: Backbone, weights: Path, target: Path, seed: int) -> None:
    """The same model with each tensor's weights shuffled, which keeps their scale and nothing they learnt."""
    network, generator = open_network(backbone, weights), torch.Generator().manual_seed(seed)
    for tensor in (own.data for own in network.module.parameters()):
        tensor.copy_(tensor.flatten()[torch.randperm(tensor.numel(), generator=generator)].view(tensor.shape))
    save_network(network, "untrained", target)


def fit_control(
    name: str, first: Path, images: Sequence[Image], settings: FitSettings, folder: Path, **compute: str
) -> None:
    """Write a detector for `pixels` or `untrained`, with the same implants and blocks as the `first`."""
    card, weights = read_card(first), folder / "weights.safetensors"
    folder.mkdir(parents=True, exist_ok=True)
    if name == PIXELS.name:
        backbone, blocks = PIXELS, [1]
        prepare_weights(backbone, weights)
    else:
        backbone, blocks = Backbone(**card["backbone"]), card["settings"]["blocks"]
        write_untrained(backbone, first / BACKBONE, weights, settings.seed)
    settings = replace(settings, blocks=blocks, crops=0)
    fit = fit_detector(images, LungEncoder(backbone, weights, settings.cut, **compute), settings)
    save_detector(folder, replace(fit, projection=None), backbone, weights, settings)
    save_held_out(folder / _HELD_OUT, fit)
    weights.unlink()


class Refits:
    """The controls that `fit_control` has written, each in a folder of its name within `folder`."""

    def __init__(self, folder: str | Path, device: str = "auto", precision: str = "auto") -> None:
        self._folders = sorted(path for path in Path(folder).iterdir() if path.is_dir())
        self._detectors = [Detector(path, device, precision, trust=True) for path in self._folders]

    def maps(self, scan: Scan, patient: str) -> dict[str, np.ndarray]:
        """Probabilities (slices, 256, 256) by name, from probes that have not seen the patient."""
        found = {}
        for folder, detector in zip(self._folders, self._detectors, strict=True):
            detector.hold_out(patient, folder / _HELD_OUT)
            found[folder.name] = detector(scan)
        return found
