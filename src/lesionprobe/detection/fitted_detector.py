"""A fitted detector: its folder, and the probabilities that it gives a scan.

The folder holds `detector.json`, `backbone.safetensors` and `probe.safetensors`. It needs nothing else,
holds no pickle, and names no patient.
"""

import json
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from scipy import special

from lesionprobe.anatomy.chest.chest_scan import Scan
from lesionprobe.base.cohort_label import cohort_label
from lesionprobe.base.errors import InputError
from lesionprobe.base.hashing import checksum
from lesionprobe.base.jobs import progress
from lesionprobe.detection.features import LungEncoder
from lesionprobe.detection.fitting import Fit
from lesionprobe.detection.planes import FLOOR, Planes
from lesionprobe.detection.probe import Probe
from lesionprobe.detection.settings import FitSettings, PlaneSettings
from lesionprobe.encoders.catalog import Backbone

FORMAT_VERSION = 1
_CARD, _BACKBONE, _PROBE = "detector.json", "backbone.safetensors", "probe.safetensors"


def save_detector(
    folder: str | Path, fit: Fit, backbone: Backbone, weights: str | Path, settings: FitSettings
) -> None:
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    # Not a copy of the file: safetensors orders its metadata at random, and the checksum would follow.
    save_file(load_file(weights), folder / _BACKBONE)
    save_file(fit.final.state_dict(), folder / _PROBE)
    card = {
        "format_version": FORMAT_VERSION,
        "fitted_on": cohort_label(fit.fold_of),
        "backbone": asdict(replace(backbone, weights=None)),
        "settings": asdict(replace(settings, blocks=fit.blocks)),
        "implant_precision_by_block": fit.precision,
        "sha256": {name: checksum(folder / name) for name in (_BACKBONE, _PROBE)},
    }
    (folder / _CARD).write_text(json.dumps(card, indent=1), encoding="utf-8")


def save_held_out(path: str | Path, fit: Fit) -> None:
    """The probes for the fitting patients. The file names them, so it stays outside the detector's folder."""
    state = {
        f"{fold}/{key}": value
        for fold, probe in enumerate(fit.held_out)
        for key, value in probe.state_dict().items()
    }
    save_file(state, path, {"format_version": str(FORMAT_VERSION), "fold_of": json.dumps(fit.fold_of)})


class Detector:
    """A detector's folder, opened."""

    def __init__(self, folder: str | Path, device: str = "auto", precision: str = "auto") -> None:
        folder = Path(folder)
        try:
            card = json.loads((folder / _CARD).read_text(encoding="utf-8"))
        except (OSError, ValueError) as error:
            raise InputError(
                f"{folder} is not a fitted detector: {_CARD} is missing or damaged. The target `detect` "
                "writes one to results/detector."
            ) from error
        if card["format_version"] > FORMAT_VERSION:
            raise InputError(f"{folder} has format version {card['format_version']}. Upgrade lesionprobe.")
        for name in (_BACKBONE, _PROBE):
            if not (folder / name).is_file() or checksum(folder / name) != card["sha256"][name]:
                raise InputError(f"{folder / name} is missing or damaged. Copy the detector again.")
        settings = card["settings"]
        self.fitted_on: str = card["fitted_on"]
        self._views, self._blocks = settings["views"], settings["blocks"]
        self._cut = PlaneSettings(**settings["cut"])
        self._encoder = LungEncoder(
            Backbone(**card["backbone"]), folder / _BACKBONE, self._cut, device, precision
        )
        self._probe = Probe.of(load_file(folder / _PROBE))

    def hold_out(self, patient: str, path: str | Path) -> None:
        """If the patient was fitted on, take the probe that has not seen them from `save_held_out`'s file."""
        with safe_open(path, "pt") as file:
            fold = json.loads(file.metadata()["fold_of"]).get(patient)
            if fold is not None:
                self._probe = Probe.of(
                    {key: file.get_tensor(f"{fold}/{key}") for key in self._probe.state_dict()}
                )

    def views(self, scan: Scan) -> list[str]:
        return scan.views(self._views)

    def __call__(self, scan: Scan) -> np.ndarray:
        """float32 (slices, 256, 256), upright: the probability of a nodule, and 0 away from the lung."""
        views = self.views(scan)
        logits = sum(self._logits(scan, view) for view in views) / np.float32(len(views))
        return np.maximum(special.expit(logits) - special.expit(np.float32(FLOOR + 1e-3)), 0)

    def _logits(self, scan: Scan, view: str) -> np.ndarray:
        planes = Planes(scan, view, self._cut, self._encoder.patch)
        return planes.spread(
            (plane.at_mm, plane.places, self._probe(self._encoder.tokens(plane, self._blocks)))
            for plane in progress(planes, view, len(planes.positions))
        )
