"""An unknown organ, from no mask at all to outlines: through a box, corrections and a user's own refiner."""

import json
import shutil
from pathlib import Path

import level_refiner
import numpy as np
import pytest
from PIL import Image
from stains import stain
from workdir import TINY, Workdir

import lesionprobe as lp

CONFIG = {
    "cohort": {"source": "files", "path": "data", "images": "{patient}.png"},
    "backbones": [TINY],
    "detect": {"backbone": "tiny", "refiner": "level_refiner:Alike"},
}
PICTURES, TRUTH = map(list, zip(*map(stain, range(12)), strict=True))
HEALTHY = (3, 10, 11)
for number in HEALTHY:
    grey = PICTURES[number] @ np.array([0.299, 0.587, 0.114])
    PICTURES[number] = np.where(TRUTH[number][..., None], grey[..., None], PICTURES[number]).astype(np.uint8)
    TRUTH[number] = np.zeros_like(TRUTH[number])
TRUTH[0] = TRUTH[0].copy()
TRUTH[0][0, 0] = True  # No model would draw that.


def outline(study, number):
    return np.array(Image.open(study.path / f"results/outlines/p{number}_outline.png")) > 0


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    study = Workdir(tmp_path_factory.mktemp("labels"), CONFIG)
    shutil.copy(Path(level_refiner.__file__), study.path)
    for folder in ("data", "labels"):
        (study.path / folder).mkdir()
    for number, picture in enumerate(PICTURES):
        Image.fromarray(picture).save(study.path / f"data/p{number}.png")
    study.refusal = study.attempt("outline").stdout
    study.delivered = (study.path / "results/outlines").exists()
    for number in (0, 1, 3):
        Image.fromarray(TRUTH[number]).save(study.path / f"labels/p{number}.png")
    corners = [np.argwhere(TRUTH[2]).min(axis=0)[::-1] - 1, np.argwhere(TRUTH[2]).max(axis=0)[::-1] + 2]
    shapes = [{"label": "stain", "shape_type": "rectangle", "points": np.array(corners).tolist()}]
    drawn = {"shapes": shapes, "imagePath": "p2.png", "imageHeight": 64, "imageWidth": 64}
    (study.path / "labels/p2.json").write_text(json.dumps(drawn))
    study.run("outline")
    return study


def test_without_a_mask_it_stops_and_asks_for_one(study):
    assert "Give a box or a mask" in study.refusal and not study.delivered


def test_a_mask_comes_back_as_given_and_a_box_as_its_lesion(study):
    for number in (0, 1, 3):
        np.testing.assert_array_equal(outline(study, number), TRUTH[number])
    np.testing.assert_array_equal(lp.Results(study.path).outline("p0")[0], TRUTH[0])
    assert (outline(study, 2) != TRUTH[2]).sum() < 0.12 * TRUTH[2].sum()
    rows = study.table("measurements").set_index("patient")
    assert rows.source[["p0", "p1", "p2", "p3", "p4"]].tolist() == [
        "manual",
        "manual",
        "box",
        "manual",
        "automatic",
    ]
    assert rows.pixels.to_dict() == {f"p{number}": outline(study, number).sum() for number in range(12)}
    assert rows.loc["p0", ["image", "lesions", "confidence"]].tolist() == ["p0.png", 2, 1]
    assert rows[["dice", "area_mm2", "longest_mm"]].isna().all(axis=None)


def test_the_others_are_outlined_and_the_healthy_stay_clean(study):
    for number in range(4, 12):
        assert (outline(study, number) != TRUTH[number]).sum() <= 0.2 * TRUTH[number].sum()
    assert not (study.path / "results/detector/probe.safetensors").exists()
    rows = study.table("measurements").query("source == 'automatic'")
    assert study.table("suggested").confidence.tolist() == sorted(rows.confidence)[:5]


def test_one_more_label_encodes_nothing_again(study, tmp_path):
    copy = study.copy(tmp_path / "study")
    copy.run("outline")  # Its images have moved.
    Image.fromarray(TRUTH[10]).save(copy.path / "labels/p10.png")
    log = copy.run("outline")
    assert "rule fit_detector:" in log and "rule extract_features:" not in log
    assert len(copy.table("taught")) == 5
