"""`detector.json`: what a fitted detector says about itself. Reading it runs no user's code."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any, NotRequired, TypedDict, cast

from lesionprobe.anatomy.chest.chest_anatomy import Chest
from lesionprobe.base.errors import InputError
from lesionprobe.imaging.pictures import Scaling

FORMAT_VERSION = 2
CARD, BACKBONE, PROBE = "detector.json", "backbone.safetensors", "probe.safetensors"
PROJECTION, OUTLINER, NETWORKS = "projection.safetensors", "outliner.safetensors", "networks.safetensors"


class Card(TypedDict):
    """`backbone`, `scaling`, `traits` and `settings` hold the fields of the classes of those names.

    Attributes:
        threshold: above which a voxel is outlined.
        labelled: the number of patients whose outlines it has learnt from.
        strangeness: the most that `Canvases.strangeness` may be without a warning.
        files: the cohort's `channel`, `images` and `masks`, so that new files are read as its own were.
    """

    format_version: int
    fitted_on: str
    backbone: dict[str, Any]
    anatomy: str
    scaling: dict[str, Any]
    traits: dict[str, Any]
    modalities: list[str]
    settings: dict[str, Any]
    implant_precision_by_block: list[float]
    sha256: dict[str, str]
    threshold: NotRequired[float]
    labelled: NotRequired[int]
    strangeness: NotRequired[float]
    files: NotRequired[dict[str, Any]]


def read_card(folder: str | Path) -> Card:
    """A card of format version 1 is given the fields of a chest detector, which all those were."""
    damaged = InputError(
        f"{folder} is not a fitted detector: {CARD} is missing or damaged. The target `detect` writes one to "
        "results/detector."
    )
    try:
        card = json.loads(Path(folder, CARD).read_text(encoding="utf-8"))
        newer = card["format_version"] > FORMAT_VERSION
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise damaged from error
    if newer:
        raise InputError(f"{folder} has format version {card['format_version']}. Upgrade lesionprobe.")
    if card["format_version"] == 1:
        card.update(
            anatomy="chest", scaling=asdict(Scaling()), traits=asdict(Chest.traits), modalities=["CT"]
        )
    if Card.__required_keys__ - card.keys():
        raise damaged
    return cast(Card, card)


def write_card(folder: Path, card: Card) -> None:
    (folder / CARD).write_text(json.dumps(card, indent=1), encoding="utf-8")
