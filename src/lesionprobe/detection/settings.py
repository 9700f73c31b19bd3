"""How a detector is made. What the config's `detect` sets has its default in the schema alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from lesionprobe.anatomy.loading import load_anatomy
from lesionprobe.anatomy.scaling import AnatomyScaling
from lesionprobe.anatomy.slices import Limits
from lesionprobe.detection.recipes import Recipe, recipe_of
from lesionprobe.imaging.pictures import Method


@dataclass(frozen=True)
class PlaneSettings:
    """The two outer channels are the brightest of `depth` planes on each side, 2.5 mm apart.

    `step_mm` lies between coronal planes, and between sagittal ones. With `side_px`, the canvas is the
    whole picture at about that many pixels, and `pixel_mm` is not used.
    """

    pixel_mm: float
    depth: int
    side_px: int | None = None
    step_mm: float = 2.5


@dataclass(frozen=True)
class ProbeSettings:
    """With `hidden` 0 it is a logistic regression."""

    hidden: int
    epochs: int = 6


@dataclass(frozen=True)
class FeatureChoice:
    """What the labels have settled: the backbone's name, and whether a `probe` is fitted on implants.

    Without `blocks` they are the recipe's, and without `side_px` the canvas is the anatomy's.
    """

    backbone: str
    blocks: list[int]
    side_px: int | None
    probe: bool


@dataclass(frozen=True)
class FitSettings:
    """Of the first stage, which learns from implants. `anatomy` is the name of the one in `scaling`."""

    seed: int
    scans: int
    planes: int
    folds: int
    blocks: Sequence[int]
    crops: int
    views: Sequence[str]
    cut: PlaneSettings
    anatomy: str
    scaling: AnatomyScaling
    recipe: Recipe
    probe: bool = True

    @classmethod
    def of(cls, detect: Mapping[str, Any], anatomy: str, method: Method, window: Limits | None) -> Self:
        """From the config's `detect`, and its `input.scaling` and `input.window`."""
        loaded = load_anatomy(anatomy)
        recipe = recipe_of(loaded.traits)
        return cls(
            **{key: detect[key] for key in ("seed", "scans", "planes", "folds", "blocks", "crops")},
            views=[view for view in detect["views"] if view in recipe.views],
            cut=PlaneSettings(detect["pixel_mm"], recipe.neighbours, loaded.traits.canvas_px),
            anatomy=anatomy,
            scaling=AnatomyScaling(method, window or loaded.traits.window, loaded),
            recipe=recipe,
        )

    def following(self, choice: FeatureChoice) -> Self:
        cut = replace(self.cut, side_px=choice.side_px or self.cut.side_px)
        return replace(self, blocks=choice.blocks, cut=cut, probe=choice.probe)


@dataclass(frozen=True)
class HeadSettings:
    """Of the second stage, the segmentation head.

    Attributes:
        rounds: of self-training. With 0, nothing is learnt from unlabelled images.
        steps: of training without labels. It grows with the labelled series, to five times as many.
        alarms: the false alarms a scan that may pass, or None for no operating point.
        keeps: as in `Recipe`.
        adds: as in `Decoder`.
        blend: as in `Head`.
        device: as `compute.device`, for a network. The linear head is always fitted on the CPU.
    """

    seed: int
    rounds: int
    steps: int
    alarms: float | None
    keeps: Sequence[float]
    adds: bool = False
    blend: float = 0.7
    device: str = "cpu"

    @classmethod
    def of(cls, detect: Mapping[str, Any], recipe: Recipe, corrects: bool) -> Self:
        """From the config's `detect`. It `corrects` a probe that is not linear, as self-training is."""
        alarms = detect["alarms"] if recipe.operating_point else None
        settings = cls(detect["seed"], detect["rounds"], detect["steps"], alarms, recipe.keeps)
        return replace(settings, rounds=0, adds=True, blend=0) if corrects else settings
