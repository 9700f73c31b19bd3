"""A fitted detector: its folder, and the probabilities that it gives a scan.

The folder holds `detector.json`, `backbone.safetensors` and `probe.safetensors`. It
holds no pickle, and names no patient. One that names a user's anatomy or encoder also needs their module.
"""

import json
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from scipy import special

from lesionprobe.anatomy.loading import load_anatomy
from lesionprobe.anatomy.scans import Scan
from lesionprobe.base.cohort_label import cohort_label
from lesionprobe.base.errors import InputError
from lesionprobe.base.hashing import checksum
from lesionprobe.base.jobs import progress
from lesionprobe.base.plugins import is_reference
from lesionprobe.detection.card import BACKBONE, CARD, FORMAT_VERSION, PROBE, Card, read_card
from lesionprobe.detection.features import LungEncoder
from lesionprobe.detection.fitting import Fit
from lesionprobe.detection.planes import FLOOR, Planes
from lesionprobe.detection.probe import Probe
from lesionprobe.detection.settings import FitSettings, PlaneSettings
from lesionprobe.encoders.catalog import Backbone
from lesionprobe.encoders.prepared import copy_weights
from lesionprobe.imaging.pictures import Scaling


def save_detector(
    folder: str | Path, fit: Fit, backbone: Backbone, weights: str | Path, settings: FitSettings
) -> None:
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    copy_weights(weights, folder / BACKBONE)
    save_file(fit.final.state_dict(), folder / PROBE)
    recipe = asdict(replace(settings, blocks=fit.blocks))
    card: Card = {
        "format_version": FORMAT_VERSION,
        "fitted_on": cohort_label(fit.fold_of),
        "backbone": asdict(replace(backbone, weights=None)),
        "anatomy": recipe.pop("anatomy"),
        "scaling": recipe.pop("scaling"),
        "traits": asdict(settings.load_anatomy().traits),
        "modalities": list(fit.modalities),
        "settings": recipe,
        "implant_precision_by_block": fit.precision,
        "sha256": {name: checksum(folder / name) for name in (BACKBONE, PROBE)},
    }
    (folder / CARD).write_text(json.dumps(card, indent=1), encoding="utf-8")


def save_held_out(path: str | Path, fit: Fit) -> None:
    """The probes for the fitting patients. The file names them, so it stays outside the detector's folder."""
    state = {
        f"{fold}/{key}": value
        for fold, probe in enumerate(fit.held_out)
        for key, value in probe.state_dict().items()
    }
    save_file(state, path, {"format_version": "1", "fold_of": json.dumps(fit.fold_of)})


class Detector:
    """A detector's folder, opened.

    If its card names a user's anatomy or encoder, opening it imports that module, and so needs `trust`.
    """

    def __init__(
        self, folder: str | Path, device: str = "auto", precision: str = "auto", *, trust: bool = False
    ) -> None:
        folder = Path(folder)
        card = read_card(folder)
        backbone = Backbone(**card["backbone"])
        code = [name for name in (card["anatomy"], backbone.factory) if name and is_reference(name)]
        if code and not trust:
            raise InputError(
                f"{folder} would import and run {' and '.join(map(repr, code))}. If you trust that code, "
                "give --trust-code, or trust=True in Python."
            )
        for name in (BACKBONE, PROBE):
            if not (folder / name).is_file() or checksum(folder / name) != card["sha256"][name]:
                raise InputError(f"{folder / name} is missing or damaged. Copy the detector again.")
        settings = card["settings"]
        self.fitted_on: str = card["fitted_on"]
        self._views, self._blocks = settings["views"], settings["blocks"]
        self._cut = PlaneSettings(**settings["cut"])
        self.anatomy, self.scaling = load_anatomy(card["anatomy"]), Scaling(**card["scaling"])
        self.modalities = card["modalities"]
        self._encoder = LungEncoder(backbone, folder / BACKBONE, self._cut, device, precision)
        self._probe = self._final = Probe.of(load_file(folder / PROBE))

    def hold_out(self, patient: str, path: str | Path) -> None:
        """Take the probe that has not seen the patient: the final one, or one from `save_held_out`'s file."""
        self._probe = self._final
        with safe_open(path, "pt") as file:
            fold = json.loads(file.metadata()["fold_of"]).get(patient)
            if fold is not None:
                self._probe = Probe.of(
                    {key: file.get_tensor(f"{fold}/{key}") for key in self._probe.state_dict()}
                )

    def views(self, scan: Scan) -> list[str]:
        return scan.views(self._views)

    def __call__(self, scan: Scan) -> np.ndarray:
        """float32 (slices, 256, 256), upright: the probability of a lesion, and 0 away from the organ."""
        views = self.views(scan)
        logits = sum(self._logits(scan, view) for view in views) / np.float32(len(views))
        return np.maximum(special.expit(logits) - special.expit(np.float32(FLOOR + 1e-3)), 0)

    def _logits(self, scan: Scan, view: str) -> np.ndarray:
        planes = Planes(scan, view, self._cut, self._encoder.patch, not self._encoder.leaves_patches_out)
        return planes.spread(
            (plane.at_mm, plane.places, self._probe(self._encoder.tokens(plane, self._blocks)))
            for plane in progress(planes, view, len(planes.positions))
        )
