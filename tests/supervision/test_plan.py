"""Each row of what `detect.labelled: auto` does, and what labels choose."""

from dataclasses import replace

import numpy as np
import pytest
from stains import stain
from workdir import TINY

from lesionprobe.anatomy.choice import Choice
from lesionprobe.base.errors import InputError
from lesionprobe.detection.settings import FitSettings
from lesionprobe.encoders.catalog import Backbone, resolve_backbones
from lesionprobe.encoders.weights.sources import prepare_weights
from lesionprobe.ingest.arrays import hold_cohort
from lesionprobe.project.config import defaults, detector_backbones, resolve_config
from lesionprobe.supervision.feature_choice import Candidate
from lesionprobe.supervision.plan import Plan, make_plan

UNKNOWN, NAMED = Choice.of("generic", True, ""), Choice.of("ultrasound", False, "")
DETECT = defaults("detect")
SETTINGS = FitSettings.of(DETECT, "generic", "auto", None)
UNUSED = [Candidate(Backbone("unused"), "", SETTINGS)]  # Fewer than three lesions choose no blocks.


def planned(kinds, anatomy, candidates=UNUSED, pairs=None, **detect):
    """One letter for each patient: a mask, healthy, a label, a box, or - for unknown."""
    pictures, masks = zip(*(pairs or map(stain, range(len(kinds)))), strict=True)
    masks = [None if kind == "-" else mask & (kind != "h") for kind, mask in zip(kinds, masks, strict=True)]
    held = hold_cohort(pictures, masks)
    for kind, store in zip(kinds, held.masks.values(), strict=True):
        store.attrs |= {"corrected": kind == "l", "boxed": kind == "b"}
    known = {key: held.masks[key] for key in held.labelled}
    return make_plan(held.images, known, anatomy, candidates, DETECT | detect)


@pytest.mark.parametrize(
    ("kinds", "anatomy", "detect", "labelled", "delivered"),
    [
        ("mh--", UNKNOWN, {}, "01", True),
        ("m---", NAMED, {}, "0", True),
        ("mlh", NAMED, {}, "012", True),
        ("bb", NAMED, {}, "01", True),
        ("mmh", NAMED, {}, "", False),
        ("mmh", UNKNOWN, {}, "012", False),
        ("---", NAMED, {}, "", True),
        ("---", replace(UNKNOWN, auto=False), {}, "", True),
        ("mb-", UNKNOWN, {"refiner": "none"}, "0", True),
        ("mlm-", NAMED, {"labelled": 0}, "1", True),
        ("mlm-", NAMED, {"labelled": ["2"]}, "12", True),
        ("mmh", NAMED, {"labelled": "all"}, "012", True),
        ("m--", UNKNOWN, {"labelled": 0}, "", True),
    ],
)
def test_whom_it_learns_from(kinds, anatomy, detect, labelled, delivered, tmp_path):
    plan = planned(kinds, anatomy, **detect)
    assert ("".join(plan.labelled), plan.delivered) == (labelled, delivered)
    assert plan.features.probe == (anatomy is NAMED or not labelled)
    plan.save(tmp_path / "plan.json")
    assert Plan.open(tmp_path / "plan.json") == plan


@pytest.mark.parametrize("kinds", ["---", "hh-", "hh"])
def test_without_a_lesion_or_an_anatomy_it_asks_for_one(kinds):
    with pytest.raises(InputError, match=r"No outline was drawn.*a box or a mask.*name the anatomy"):
        planned(kinds, UNKNOWN)


@pytest.mark.parametrize(("radius", "side_px"), [(20, None), (5, 448), (2, 560)])
def test_smaller_lesions_are_seen_larger(radius, side_px):
    pictures = np.random.default_rng(0).integers(0, 255, (2, 256, 256), np.uint8)
    mask = np.hypot(*np.indices((256, 256)) - 100) < radius
    plan = planned("m-", UNKNOWN, pairs=[(picture, mask) for picture in pictures])
    assert (plan.features.side_px, plan.chose) == (side_px, ["0"] * bool(side_px))


@pytest.mark.slow
def test_labels_choose_a_backbone_only_if_it_is_clearly_better(tmp_path, monkeypatch):
    """The lesion and the decoy differ in their grain alone, which a model that averages each patch misses."""
    (tmp_path / "blind.py").write_text(
        "import torch\ndef make():\n"
        "    return torch.nn.Sequential(torch.nn.AvgPool2d(16), torch.nn.Conv2d(3, 8, 1))"
    )
    monkeypatch.syspath_prepend(tmp_path)

    def grained(seed):
        rows, columns = np.indices((336, 336))
        mask = np.hypot(rows - 80 - 40 * (seed % 5), columns - (90, 246)[seed % 2]) < 60
        grain = np.where(mask, rows, columns) % 2
        return (70 + 100 * grain + np.random.default_rng(seed).integers(0, 20, mask.shape)).astype(
            np.uint8
        ), mask

    candidates = []
    for backbone in resolve_backbones([{"name": "blind", "factory": "blind:make"}, TINY]).values():
        prepare_weights(backbone, tmp_path / backbone.name)
        candidates.append(Candidate(backbone, tmp_path / backbone.name, SETTINGS))
    pairs = list(map(grained, range(6)))
    plan = planned("mmmmm-", UNKNOWN, candidates, pairs)
    assert (plan.features.backbone, plan.features.probe, plan.chose) == ("tiny", False, list("01234"))
    assert plan.dice_by_features["blind 1"] < 0.5 < plan.dice_by_features["tiny 1,2,3"]
    kept = planned("mmmmm-", UNKNOWN, candidates[::-1], pairs)
    assert (kept.features.backbone, kept.features.blocks, kept.chose) == ("tiny", [], [])


def test_several_backbones_are_candidates_unless_one_is_named():
    def names(backbones, **detect):
        return list(detector_backbones(resolve_config({"backbones": backbones, "detect": detect})))

    assert names(["resnet18"]) == ["dinov2-small"]
    assert names(["resnet18", "vit-base", TINY]) == ["dinov2-small", "resnet18", "vit-base"]
    assert names(["resnet18", "vit-base"], backbone="vit-base") == ["vit-base"]
