"""A CNN, a factory's encoder and a scorer of the user's own, from a config and from Python."""

import inspect

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from spots import raw_pixels, spots
from workdir import Workdir

import lesionprobe as lp

PICTURES, MASKS, PATIENTS = spots(each=3)
NAMES = [f"picture{number}.png" for number in range(len(PICTURES))]
# Pool and bank are smaller than the cohort, so that the draws count.
DEPTH = {"pool_slices": 12, "bank_tokens": 512, "k": 4}
CONFIG = {
    "cohort": {"source": "sheet", "path": "sheet.csv"},
    "backbones": ["resnet18", {"name": "pixels", "factory": "mine:make_encoder"}],
    "input": {"size": 64, "grid": 8},
    "depth": {**DEPTH, "scorers": ["mine:FromTheMean", "knn"], "implant_slices": 6},
}


class FromTheMean:
    def fit(self, bank):
        self.mean = bank.mean(axis=0)

    def score(self, tokens):
        return np.linalg.norm(tokens - self.mean, axis=1)


def make_encoder():
    return raw_pixels


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    workdir = Workdir(tmp_path_factory.mktemp("own_code"), CONFIG)
    for name, picture, mask in zip(NAMES, PICTURES, MASKS, strict=True):
        Image.fromarray(picture).save(workdir.path / name)
        Image.fromarray(mask.astype(np.uint8) * 255).save(workdir.path / f"mask-{name}")
    sheet = pd.DataFrame({"patient": PATIENTS, "image": NAMES, "mask": [f"mask-{name}" for name in NAMES]})
    sheet.to_csv(workdir.path / "sheet.csv", index=False)
    sources = map(inspect.getsource, (raw_pixels, make_encoder, FromTheMean))
    (workdir.path / "mine.py").write_text("\n".join(["import numpy as np", *sources]), encoding="utf-8")
    workdir.run()
    return workdir


@pytest.mark.parametrize(("name", "backbone"), [("resnet18", "resnet18"), ("pixels", make_encoder)])
def test_depth_curve_gives_the_workflows_table(study, name, backbone):
    ours = lp.depth_curve(
        PICTURES, MASKS, PATIENTS, backbone, [FromTheMean, "knn"], names=NAMES, size=64, grid=8, **DEPTH
    )
    theirs = study.table("auroc").query("backbone in (@name, 'none') & scorer != 'implant'")
    pd.testing.assert_frame_equal(
        ours.drop(columns="backbone"),
        theirs.drop(columns="backbone").reset_index(drop=True),
        check_dtype=False,
        atol=0.002,
    )


def test_tables_and_report_follow_what_ran(study):
    blocks = study.table("auroc").groupby(["backbone", "scorer"]).block.max()
    assert blocks["resnet18"].to_dict() == dict.fromkeys(
        ["FromTheMean", "FromTheMean_mirrored_masks", "implant", "knn", "knn_mirrored_masks"], 4
    )
    assert set(blocks["pixels"]) == {1} and set(study.table("cross_objective").scorer) == {"FromTheMean"}
    assert set(study.table("selectors").scorer) == {"FromTheMean", "knn", "implant"}
    report = (study.path / "results/report.html").read_text(encoding="utf-8")
    for words in (
        "resnet18, pixels: The encoder gives no class attention",
        "The anatomy is generic",
        "The AUROC of FromTheMean",
        "The score FromTheMean was our own",
    ):
        assert words in report
    assert " lung" not in (study.path / "results/provenance/depth.methods.txt").read_text(encoding="utf-8")


def test_editing_the_scorer_reruns_its_scores_and_embeds_nothing(study):
    module = study.path / "mine.py"
    before = module.read_text(encoding="utf-8")
    try:
        module.write_text(before.replace("bank.mean(axis=0)", "np.median(bank, axis=0)"), encoding="utf-8")
        pending = study.pending()
    finally:
        module.write_text(before, encoding="utf-8")
    assert {"score_own", "evaluate_scores", "plot_depth", "write_report"} <= pending
    assert not pending & {"prepare_weights", "embed", "embed_mirrored", "fit_implants", "score_blocks"}


def test_results_give_arrays_that_lie_voxel_on_voxel(study):
    results = lp.Results(study.path)
    assert results.table("auroc").equals(study.table("auroc")) and "notes" in results.tables
    np.testing.assert_array_equal(results.image(NAMES[0])[0], PICTURES[0])
    np.testing.assert_array_equal(results.mask(NAMES[0])[0], MASKS[0])
    patches = pd.read_parquet(study.path / "results/patches/resnet18/crossfit-0.parquet")
    square = patches[patches.series_uid == NAMES[0]].FromTheMean_2.to_numpy().reshape(8, 8)
    # The picture of 60 × 80 lies in a square of 80, so it starts at the second row of patches.
    expected = np.kron(square, np.ones((10, 10)))[10:70]
    np.testing.assert_array_equal(results.scores(NAMES[0], block=2)[0], expected)
    assert np.ptp(results.scores(NAMES[0], scorer="pixel_knn")) > 0
    for call, message in [
        (lambda: results.table("aurocs"), "Did you mean 'auroc'"),
        (lambda: results.image("000"), "Patient 000 has several series"),
        (lambda: results.scores(NAMES[0], block=9), "no block 9"),
        (lambda: lp.Results(study.path / "results/logs"), "holds no results"),
    ]:
        with pytest.raises(lp.InputError, match=message):
            call()
