"""A detector that Python fits on arrays is the one that the workflow fits on their files."""

import numpy as np
import pytest
import torch
from PIL import Image
from stains import stain
from workdir import TINY, Workdir

import lesionprobe as lp
from lesionprobe.cli import main

SMALL = {"planes": 20, "steps": 60, "rounds": 1, "folds": 2, "refiner": "none"}
PICTURES, TRUTH = zip(*map(stain, range(20)), strict=True)
MASKS = [*TRUTH[:5], *[None] * 15]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    lp.Detector.fit(PICTURES, MASKS, backbone=TINY, **SMALL).save(folder := tmp_path_factory.mktemp("model"))
    return folder


def test_it_tells_the_lesion_by_its_colour_alone(model):
    detector, dice = lp.Detector.load(model), []
    for picture, truth in map(stain, range(100, 106)):
        outline = detector(picture).outline
        dice.append(2 * (outline & truth).sum() / (outline.sum() + truth.sum()))
        np.testing.assert_array_equal(detector(picture / 255).outline, outline)
    assert np.mean(dice) > 0.8


def test_the_workflow_and_the_command_give_the_same_outlines(model, tmp_path):
    cohort = {"source": "files", "path": "data", "images": "{patient}.png", "masks": "{patient}_mask.png"}
    config = {
        "cohort": cohort,
        "backbones": [TINY],
        "detect": SMALL | {"backbone": "tiny", "labelled": "all"},
    }
    study = Workdir(tmp_path, config)
    (tmp_path / "data").mkdir()
    for number, (picture, mask) in enumerate(zip(PICTURES, MASKS, strict=True)):
        Image.fromarray(picture).save(tmp_path / f"data/p{number}.png")
        if mask is not None:
            Image.fromarray(mask).save(tmp_path / f"data/p{number}_mask.png")
    study.run("outline", "--max-threads", str(torch.get_num_threads()))  # Sums depend on their number.
    new, ours = stain(100)[0], lp.Detector.load(model)
    theirs = lp.Detector.load(tmp_path / "results/detector")(new)
    np.testing.assert_allclose(ours(new).probability, theirs.probability, atol=1e-6)
    np.testing.assert_array_equal(ours(new).outline, theirs.outline)
    Image.fromarray(new).save(tmp_path / "new.png")
    main(["detect", str(tmp_path / "new.png"), "--model", str(model), "--out", str(tmp_path / "out")])
    np.testing.assert_array_equal(np.array(Image.open(tmp_path / "out/outline.png")) > 0, theirs.outline)
    results = lp.Results(tmp_path)
    np.testing.assert_array_equal(results.image("p7", channel="blue")[0], PICTURES[7][..., 2])
    assert (results.outline("p7")[0] & TRUTH[7]).sum() > 0.7 * TRUTH[7].sum()
