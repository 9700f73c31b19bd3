"""The trainer of a study, from what its earlier jobs have stored."""

from collections.abc import Mapping
from typing import Any

from lesionprobe.detection.model import Model
from lesionprobe.files.batches import by_series
from lesionprobe.files.paths import FEATURE, IMAGE
from lesionprobe.supervision.known_masks import known_stores
from lesionprobe.supervision.plan import Plan
from lesionprobe.supervision.trainer import Trainer


def stored_trainer(paths: Any, detect: Mapping[str, Any], compute: Mapping[str, Any]) -> Trainer:
    """`paths.get` gives `plan`, `first`, `features` and `images`, and any `refiner`, `masks` and `slices`."""
    plan = Plan.open(paths.get("plan"))
    model = Model.load(paths.get("first"), **compute, trust=True)  # The config named its code.
    model.use_refiner(plan.refiner, paths.get("refiner"))
    model.metadata["dice_by_features"] = plan.dice_by_features
    stores = by_series(paths.get("features"), FEATURE), by_series(paths.get("images"), IMAGE)
    return Trainer(model, *stores, known_stores(paths.get("masks"), paths.get("slices")), detect)
