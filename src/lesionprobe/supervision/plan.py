"""Whom a detector learns from, and so how it is made. `detect.labelled: auto` is decided here."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

from lesionprobe.anatomy.checks import refusal_of
from lesionprobe.anatomy.choice import Choice
from lesionprobe.anatomy.loading import load_anatomy
from lesionprobe.base.errors import InputError
from lesionprobe.base.hashing import shuffled
from lesionprobe.detection.recipes import may_refine, needs_probe, recipe_of
from lesionprobe.detection.refiner.loading import NONE
from lesionprobe.detection.settings import FeatureChoice
from lesionprobe.files.storage import Source, open_store
from lesionprobe.imaging.images import KIND, Image
from lesionprobe.supervision.feature_choice import Candidate, choose_features
from lesionprobe.supervision.known_masks import KnownMasks
from lesionprobe.supervision.real_lesions import teaches_as_crop

AUTO = "auto"


@dataclass(frozen=True)
class Plan:
    """What follows from a cohort's masks.

    Attributes:
        labelled: the patients whose masks it learns from.
        delivered: whether those masks are their outlines. If not, the run is an evaluation in folds.
        features: what the encoder is to compute.
        refiner: as `detect.refiner`, or `none` if nothing needs one.
        dice_by_features: the held-out Dice of each backbone and set of blocks that was tried.
        teaches_networks: whether the `labelled` patients' masks enter the first stage.
        chose: the patients whose masks moved the `features` from their default. No figure counts them.
    """

    labelled: list[str]
    delivered: bool
    features: FeatureChoice
    refiner: str
    dice_by_features: dict[str, float]
    chose: list[str]
    teaches_networks: bool = False

    @classmethod
    def open(cls, path: str | Path) -> Self:
        fields = json.loads(Path(path).read_bytes())
        return cls(**fields | {"features": FeatureChoice(**fields["features"])})

    def save(self, path: str | Path) -> None:
        Path(path).write_text(json.dumps(asdict(self), indent=1), encoding="utf-8")


def make_plan(
    images: Mapping[str, Source],
    masks: Mapping[str, Source],
    anatomy: Choice,
    candidates: list[Candidate],
    detect: Mapping[str, Any],
    **compute: str,
) -> Plan:
    """Raises InputError if nothing says what a lesion looks like.

    Args:
        images: the store of every series.
        masks: those of the series whose lesions are known.
        candidates: the backbones to choose from, the default first.
        detect: that section of the config.
    """
    loaded, setting = load_anatomy(anatomy.name), detect["labelled"]
    stores = {series: open_store(source, KIND) for series, source in images.items()} if masks else {}
    opened = {series: Image(store) for series, store in stores.items() if store.attrs["status"] == "ok"}
    recipe, refused = (
        recipe_of(loaded.traits),
        {series for series in opened if refusal_of(loaded, opened[series])},
    )
    crops = {series for series in refused if series in masks and teaches_as_crop(loaded, opened[series])}
    opened = {series: image for series, image in opened.items() if series not in refused - crops}
    patients = {series: image.patient for series, image in opened.items()}
    known = KnownMasks(patients, masks, boxes=detect["refiner"] != NONE)
    unknown = anatomy.auto and anatomy.name == "generic"
    # With a mask for every image, nothing is left to outline, so the run can only be an evaluation.
    evaluates = (
        bool(known)
        and len(known) == len(opened)
        and not (crops or known.having("corrected") or known.having("boxed"))
    )
    if setting == AUTO:
        chosen = known.having("patient") if known.having("drawn") and (unknown or not evaluates) else set()
    else:
        chosen = {*known.choose(setting, detect["seed"]), *known.having("corrected")}
    ill = chosen & known.having("ill")
    if setting != 0 and unknown and not ill:
        raise InputError(
            "No outline was drawn, because nothing says what a lesion looks like here: no image has a mask "
            "with a lesion, and the anatomy was not recognized. Give a box or a mask for one image, or "
            "better for five, in labels/. Or name the anatomy in cohort.anatomy: chest, brain, ultrasound or "
            "your own. The anatomy generic outlines any blob, which is seldom the lesion."
        )
    default = FeatureChoice(
        candidates[0].backbone.name, detect["blocks"], None, needs_probe(loaded, len(ill))
    )
    delivered = not (setting == AUTO and evaluates)
    choosing = ill if delivered else set(shuffled(ill, "choosing")[: -(-len(ill) // 3)])  # The others count.
    teaching = {
        series: (opened[series], masks[series]) for series in known if known[series].patient in choosing
    }
    features, dice, chose = (
        choose_features(default, candidates, teaching, **compute)
        if ill and not recipe.networks
        else (default, {}, [])
    )
    refines = may_refine(loaded.traits) or bool(chosen & known.having("boxed"))
    refiner = detect["refiner"] if refines else NONE
    return Plan(sorted(chosen), delivered, features, refiner, dice, chose, recipe.networks and bool(chosen))
