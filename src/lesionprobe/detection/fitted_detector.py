"""A fitted detector: its folder, and the probabilities that it gives a scan.

The folder holds `detector.json` and the backbone, the first probe, the 3D networks, the projection and the
outliner as safetensors. It holds no pickle, and names no patient. One that names a user's anatomy or encoder
also needs their module.
"""

import json
from collections.abc import Iterator
from dataclasses import asdict, replace
from functools import reduce
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from lesionprobe.anatomy.loading import load_anatomy
from lesionprobe.anatomy.scans import Scan
from lesionprobe.base.cohort_label import cohort_label
from lesionprobe.base.errors import InputError
from lesionprobe.base.hashing import checksum
from lesionprobe.base.jobs import progress
from lesionprobe.base.plugins import is_reference
from lesionprobe.detection.canvases import CanvasCollector, Canvases
from lesionprobe.detection.card import (
    BACKBONE,
    FORMAT_VERSION,
    NETWORKS,
    OUTLINER,
    PROBE,
    PROJECTION,
    Card,
    read_card,
    write_card,
)
from lesionprobe.detection.card import CARD as CARD
from lesionprobe.detection.features import LungEncoder
from lesionprobe.detection.fitting import Fit
from lesionprobe.detection.networks import Networks
from lesionprobe.detection.outliner import final_outliner, probability_of
from lesionprobe.detection.planes import Planes
from lesionprobe.detection.probe import Probe
from lesionprobe.detection.projection import Projection
from lesionprobe.detection.settings import FitSettings, PlaneSettings
from lesionprobe.encoders.catalog import Backbone
from lesionprobe.encoders.prepared import copy_weights
from lesionprobe.imaging.pictures import Scaling
from lesionprobe.scoring.scorer_names import NETWORK, TOKEN_PROBE

_NETWORK_SHARE = 0.7


class Look(NamedTuple):
    """Probabilities (slices, 256, 256) before the outliner, and what that needs.

    Where they join the probe's and the networks' scores, `parts` has the float16 logits of each alone.
    """

    values: np.ndarray
    canvases: Canvases | None
    parts: dict[str, np.ndarray]


def save_detector(
    folder: str | Path, fit: Fit, backbone: Backbone, weights: str | Path, settings: FitSettings
) -> None:
    """Write a detector that has only its first probe. `add_outliner` completes it."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    copy_weights(weights, folder / BACKBONE)
    save_file(fit.final.state_dict(), folder / PROBE)
    files = [BACKBONE, PROBE]
    if fit.projection:
        save_file(fit.projection._asdict(), folder / PROJECTION)
        files.append(PROJECTION)
    if fit.networks:
        fit.networks.save(folder / NETWORKS)
        files.append(NETWORKS)
    recipe = asdict(
        replace(settings, blocks=fit.blocks, probe=replace(settings.probe, hidden=fit.final.hidden))
    )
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
        "sha256": {name: checksum(folder / name) for name in files},
        "threshold": fit.threshold,
    }
    write_card(folder, card)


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
        for name in (BACKBONE, PROBE, *card["sha256"].keys() & {PROJECTION, OUTLINER, NETWORKS}):
            if not (folder / name).is_file() or checksum(folder / name) != card["sha256"][name]:
                raise InputError(f"{folder / name} is missing or damaged. Copy the detector again.")
        settings = card["settings"]
        self.fitted_on: str = card["fitted_on"]
        self._views, self._blocks = settings["views"], settings["blocks"]
        self._cut = PlaneSettings(**settings["cut"])
        self.anatomy, self.scaling = load_anatomy(card["anatomy"]), Scaling(**card["scaling"])
        self.modalities = card["modalities"]
        self._encoder = LungEncoder(backbone, folder / BACKBONE, self._cut, device, precision)
        self.precision = self._encoder.precision
        self._probe = self._final = Probe.of(load_file(folder / PROBE))
        self._projection = (
            Projection(**load_file(folder / PROJECTION)) if PROJECTION in card["sha256"] else None
        )
        self._networks = self._all_networks = (
            Networks.open(folder / NETWORKS) if NETWORKS in card["sha256"] else None
        )
        self.outliner, self.most_strange = final_outliner(folder), card.get("strangeness", np.inf)
        self.labelled, self.files = card.get("labelled", 0), card.get("files", {})

    def hold_out(self, patient: str, path: str | Path) -> None:
        """Take the probe and the networks that have not seen the patient. `path` is `save_held_out`'s."""
        self._probe, self._networks = self._final, self._all_networks
        with safe_open(path, "pt") as file:
            fold = json.loads(file.metadata()["fold_of"]).get(patient)
            if fold is not None:
                self._networks = self._networks and self._networks.without(fold)
                self._probe = Probe.of(
                    {key: file.get_tensor(f"{fold}/{key}") for key in self._probe.state_dict()}
                )

    def views(self, scan: Scan) -> list[str]:
        return scan.views(self._views)

    def __call__(self, scan: Scan) -> np.ndarray:
        """float32 (slices, 256, 256), upright: the probability of a lesion, and 0 away from the organ."""
        return self.outliner.maps(*self.look(scan)[:2])

    def look(self, scan: Scan) -> Look:
        whole, views = not self._encoder.leaves_patches_out, self.views(scan)
        cuts = {view: Planes(scan, view, self._cut, self._encoder.patch, whole) for view in views}
        collector = None
        if self._projection and "axial" in views:
            collector = CanvasCollector(self._projection, scan.positions, self._encoder.grid)

        def scored(view: str) -> Iterator[tuple[float, torch.Tensor, torch.Tensor]]:
            for plane in progress(cuts[view], view, len(cuts[view].positions)):
                tokens = self._encoder.tokens(plane, self._blocks)
                if collector and view == "axial":
                    collector.add(plane, tokens)
                yield plane.at_mm, plane.places, self._probe(tokens)

        logits = reduce(np.add, (cuts[view].spread(scored(view)) for view in views)) / np.float32(len(views))
        parts = {}
        if self._networks and scan.whole:
            fine, coarse = self._networks.logits(scan)
            parts = {TOKEN_PROBE: logits, NETWORK: fine}
            logits = (1 - _NETWORK_SHARE) * logits + _NETWORK_SHARE * fine
            if coarse is not None:
                logits, parts[NETWORK] = np.maximum(logits, coarse), np.maximum(fine, coarse)
        canvases = collector.canvases(logits, cuts["axial"].box, scan.gapless) if collector else None
        return Look(
            probability_of(logits), canvases, {name: own.astype(np.half) for name, own in parts.items()}
        )
