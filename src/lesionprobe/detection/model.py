"""A fitted detector and its folder, which holds `detector.json` and each of its parts as safetensors.

The folder holds no pickle, and names no patient. One that names a user's anatomy, encoder or refiner also
needs their module.
"""

import json
import shutil
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from lesionprobe.anatomy.loading import load_anatomy
from lesionprobe.anatomy.protocol import Traits
from lesionprobe.anatomy.scaling import AnatomyScaling
from lesionprobe.base.errors import InputError
from lesionprobe.base.hardware import pick_device
from lesionprobe.base.hashing import checksum
from lesionprobe.base.plugins import is_reference
from lesionprobe.detection import metadata as files
from lesionprobe.detection.features import Features
from lesionprobe.detection.head.decoder import Decoder
from lesionprobe.detection.head.projection import Projection
from lesionprobe.detection.head.segmentation_head import Head, open_heads, save_heads
from lesionprobe.detection.metadata import Metadata, read_metadata
from lesionprobe.detection.networks.ensemble import Networks
from lesionprobe.detection.postprocessing.confidence import confidence_in
from lesionprobe.detection.postprocessing.outlines import Thresholds
from lesionprobe.detection.prediction import Prediction
from lesionprobe.detection.probe.canvas_encoder import CanvasEncoder
from lesionprobe.detection.probe.planes import MAP_SIZE
from lesionprobe.detection.probe.token_probe import Probe
from lesionprobe.detection.recipes import Recipe, recipe_of
from lesionprobe.detection.refiner.loading import SAM2, load_refiner
from lesionprobe.detection.refiner.protocol import Refiner
from lesionprobe.detection.refiner.refinement import refine
from lesionprobe.detection.refiner.windows import Squares
from lesionprobe.detection.settings import PlaneSettings
from lesionprobe.encoders.catalog import Backbone
from lesionprobe.encoders.weights.prepared import copy_weights
from lesionprobe.imaging.images import COLOUR, Image

_FINAL = "final"  # the head that has seen every labelled patient


class HeldOut(NamedTuple):
    """The `probes`, if any, and the networks of `fold_of[patient]` have not seen that patient.

    It names them, so it is no part of a `Model`.
    """

    probes: list[Probe]
    fold_of: dict[str, int]

    def save(self, path: str | Path) -> None:
        state = {
            f"{fold}/{key}": value
            for fold, probe in enumerate(self.probes)
            for key, value in probe.state_dict().items()
        }
        save_file(state, path, {"format_version": "1", "fold_of": json.dumps(self.fold_of)})

    @classmethod
    def open(cls, path: str | Path) -> Self:
        with safe_open(path, "pt") as file:
            fold_of = json.loads(file.metadata()["fold_of"])
        state, folds = load_file(path), range(max(fold_of.values(), default=-1) + 1)
        by_fold = (
            {key[len(start) :]: state[key] for key in state if key.startswith(start)}
            for start in map("{}/".format, folds)
        )
        return cls([Probe.of(own) for own in by_fold if own], fold_of)


@dataclass
class Model:
    """`weights` is the backbone's file. The encoder and the refiner are built when they are first needed."""

    metadata: Metadata
    weights: Path
    scaling: AnatomyScaling
    probe: Probe | None
    projection: Projection | None
    networks: Networks | None
    head: Head
    device: str = "auto"
    precision: str = "auto"
    refiner_weights: Path | None = None

    @classmethod
    def load(
        cls, folder: str | Path, device: str = "auto", precision: str = "auto", *, trust: bool = False
    ) -> Self:
        """If it names a user's anatomy, encoder or refiner, this imports it, and so needs `trust`."""
        folder, metadata = Path(folder), read_metadata(folder)
        named = (metadata["anatomy"], Backbone(**metadata["backbone"]).factory, metadata["refiner"])
        if (code := [name for name in named if name and is_reference(name)]) and not trust:
            raise InputError(
                f"{folder} would import and run {' and '.join(map(repr, code))}. If you trust that code, "
                "give --trust-code, or trust=True in Python."
            )
        has, probed, refined = (
            metadata["sha256"],
            bool(metadata["settings"]["probe"]),
            metadata["refiner"] == SAM2,
        )
        for name in {
            files.BACKBONE,
            *[files.PROBE] * probed,
            *[files.REFINER] * refined,
            *has.keys() & files.FILES,
        }:
            if not (folder / name).is_file() or checksum(folder / name) != has.get(name):
                raise InputError(f"{folder / name} is missing or damaged. Copy the detector again.")
        bare = Head(None, Thresholds(metadata["threshold"]))
        return cls(
            metadata,
            folder.absolute() / files.BACKBONE,
            AnatomyScaling(**metadata["scaling"], anatomy=load_anatomy(metadata["anatomy"])),
            Probe.of(load_file(folder / files.PROBE)) if probed else None,
            Projection(**load_file(folder / files.PROJECTION)) if files.PROJECTION in has else None,
            Networks.open(folder / files.NETWORKS) if files.NETWORKS in has else None,
            open_heads(folder / files.HEAD)[0][_FINAL] if files.HEAD in has else bare,
            device,
            precision,
            folder.absolute() / files.REFINER if refined else None,
        )

    def save(self, folder: str | Path) -> None:
        """Into a new or empty folder."""
        (folder := Path(folder)).mkdir(parents=True, exist_ok=True)
        copy_weights(self.weights, folder / files.BACKBONE)
        if self.probe:
            save_file(self.probe.state_dict(), folder / files.PROBE)
        if self.refiner_weights:
            shutil.copyfile(self.refiner_weights, folder / files.REFINER)
        save_heads(folder / files.HEAD, {_FINAL: self.head}, {})
        if self.projection:
            save_file(self.projection._asdict(), folder / files.PROJECTION)
        if self.networks:
            self.networks.save(folder / files.NETWORKS)
        sha256 = {name: checksum(folder / name) for name in files.FILES if (folder / name).exists()}
        written = {
            "format_version": files.FORMAT_VERSION,
            "sha256": sha256,
            "threshold": self.head.thresholds.threshold,
        }
        (folder / files.METADATA).write_text(json.dumps(self.metadata | written, indent=1), encoding="utf-8")

    @cached_property
    def encoder(self) -> CanvasEncoder:
        cut = PlaneSettings(**self.metadata["settings"]["cut"])
        return CanvasEncoder(self.backbone, self.weights, cut, self.device, self.precision)

    def use_refiner(self, name: str, weights: str | Path | None) -> None:
        """As `load_refiner` takes them."""
        self.metadata["refiner"], self.refiner_weights = name, Path(weights) if weights else None
        vars(self).pop("refiner", None)

    @cached_property
    def refiner(self) -> Refiner | None:
        return load_refiner(self.metadata["refiner"], self.refiner_weights, self.device, self.precision)

    @property
    def backbone(self) -> Backbone:
        return Backbone(**self.metadata["backbone"])

    @property
    def traits(self) -> Traits:
        return self.scaling.anatomy.traits

    @property
    def recipe(self) -> Recipe:
        return recipe_of(self.traits)

    @property
    def by_networks_alone(self) -> bool:
        """Whether 3D networks give every score. Labels then teach those, and there is no head to fit."""
        return bool(self.networks and not self.probe)

    @property
    def sequences(self) -> list[str]:
        """The names of those that an image must have. Colours are optional."""
        return [] if tuple(self.metadata["channels"]) == COLOUR else self.metadata["channels"]

    def unread(self, image: Image, most: int) -> Prediction:
        """An empty one, for an image that it refuses, to give way to a user's outline."""
        count, (low, high) = image.grid.shape[0], map(float, self.scaling.limits(image))
        maps, surrounded = np.zeros((count, MAP_SIZE, MAP_SIZE), np.float32), np.ones(count, bool)
        return Prediction(
            image,
            maps,
            Thresholds(),
            most,
            self.traits,
            (low, high),
            surrounded,
            True,
            self.metadata["fitted_on"],
        )

    def predict(
        self,
        image: Image,
        features: Features,
        most: int,
        head: Head | None = None,
        squares: Squares | None = None,
    ) -> Prediction:
        """With up to `most` candidates. A `head` replaces the model's own, and heads can share `squares`."""
        head, usual, warning = head or self.head, self.metadata["strangeness"], ""
        if usual and features.ood_score > usual:
            warning = (
                "it is unlike the images that the detector was fitted on (its tokens lie "
                f"{features.ood_score:.1f} deviations from theirs, and up to {usual:.1f} is usual), so check "
                "its outline"
            )
        if self.by_networks_alone and not features.whole:
            warning = (
                "it has gaps, and the detector was fitted on scans without any, so it may miss lesions. "
                "Fit one on series like this"
            )
        low, high = map(float, self.scaling.limits(image))
        if isinstance(head.decoder, Decoder):
            head.decoder.to(pick_device(self.device))
        maps, refined = head.maps(features), None
        if head.width and self.refiner:
            refined = refine(
                self.refiner, squares or Squares(image, (low, high)), maps, head.thresholds, head.width
            )
        inside = refined.on_maps(maps.shape) if refined else head.thresholds(maps)
        quality = refined.quality if refined else 1
        return Prediction(
            image,
            maps,
            head.thresholds,
            most,
            self.traits,
            (low, high),
            features.surrounded,
            features.whole,
            self.metadata["fitted_on"],
            warning,
            round(confidence_in(inside, maps, head.thresholds, quality, head.knows_healthy), 4),
            refined.on_grid(image.grid) if refined else None,
        )
