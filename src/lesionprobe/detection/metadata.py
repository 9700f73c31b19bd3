"""`detector.json`: what a fitted detector says about itself. Reading it runs no user's code."""

import json
from pathlib import Path
from typing import Any, TypedDict, cast

from safetensors import safe_open

from lesionprobe.base.errors import InputError
from lesionprobe.files.upgrades import upgraded_detector, upgraded_heads

FORMAT_VERSION = 3
METADATA, BACKBONE, PROBE = "detector.json", "backbone.safetensors", "probe.safetensors"
PROJECTION, HEAD, NETWORKS = "projection.safetensors", "outliner.safetensors", "networks.safetensors"
REFINER = "refiner.safetensors"
FILES = (METADATA, BACKBONE, PROBE, PROJECTION, HEAD, NETWORKS, REFINER)


class Metadata(TypedDict):
    """`backbone`, `scaling` and `traits` hold the fields of the classes of those names.

    Attributes:
        settings: those of `FitSettings` that can be written, and of the `probe` if it has one.
        dice_by_features: the held-out Dice of each backbone and set of blocks that the labels chose from.
        refiner: as `detect.refiner`.
        channels: those of the fitting images, as in `Image`.
        threshold: as in `Thresholds`.
        labelled: the number of patients whose outlines it has learnt from.
        strangeness: the highest `Features.ood_score` without a warning, if it has one.
        files: the cohort's `channel`, `images`, `masks` and `picture_window`, so that new files are read
            as its own were.
    """

    format_version: int
    fitted_on: str
    backbone: dict[str, Any]
    anatomy: str
    scaling: dict[str, Any]
    traits: dict[str, Any]
    modalities: list[str]
    channels: list[str]
    settings: dict[str, Any]
    implant_precision_by_block: list[float]
    dice_by_features: dict[str, float]
    refiner: str
    sha256: dict[str, str]
    threshold: float
    labelled: int
    strangeness: float | None
    files: dict[str, Any]


def read_metadata(folder: str | Path) -> Metadata:
    damaged = InputError(
        f"{folder} is not a fitted detector: {METADATA} is missing or damaged. The target `detect` writes "
        "one to results/detector."
    )
    try:
        metadata = upgraded_detector(json.loads(Path(folder, METADATA).read_text(encoding="utf-8")))
        newer = metadata["format_version"] > FORMAT_VERSION
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise damaged from error
    if newer:
        raise InputError(f"{folder} has format version {metadata['format_version']}. Upgrade lesionprobe.")
    if Metadata.__required_keys__ - metadata.keys():
        raise damaged
    return cast(Metadata, metadata)


def head_summary(path: str | Path) -> dict[str, Any]:
    """Of the one head in that file: its `kind` or None, its `thresholds`, and whether it is `refined`."""
    with safe_open(path, "numpy") as file:
        names, (settings,) = (
            file.keys(),
            upgraded_heads(json.loads(file.metadata()["about"]))["outliners"].values(),
        )
    kind = "linear" if any(name.endswith("/scale") for name in names) else "network" if names else None
    return {"kind": kind, "refined": bool(settings.get("width")), "thresholds": settings["thresholds"]}
