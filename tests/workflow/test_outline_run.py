"""From pictures to outlines, with no labels and with a few, and on a folder of new pictures."""

import json
import shutil

import numpy as np
import own_anatomy
import pytest
from own_anatomy import kidney, save
from PIL import Image as Pictures
from workdir import Workdir

import lesionprobe as lp
from lesionprobe.cli import main
from lesionprobe.detection import model as models
from lesionprobe.detection.features import open_features
from lesionprobe.files.batches import by_series
from lesionprobe.files.paths import FEATURE, IMAGE, MASK
from lesionprobe.files.tables import read_table
from lesionprobe.project.config import defaults
from lesionprobe.supervision.trainer import Trainer

FILES = {"images": "**/k{patient}.png", "masks": "**/k{patient}_mask.png"}
OUTLINING = {"folds": 2, "steps": 60, "refiner": "none"}
CONFIG = {
    "cohort": {"source": "files", "path": "data", "anatomy": "my_kidney:Kidney", "modality": "MR", **FILES},
    "studies": ["detect"],
    "detect": {"planes": 24, "scans": 4, "labelled": 2, "draws": 2, **OUTLINING},
}
PATIENTS = [f"00{seed}" for seed in range(5)]


def picture(seed):
    """The cyst moves with the seed, so that position does not give it away."""
    values, mask = (np.roll(own, (3 * (seed % 3), -5 * (seed % 4)), (1, 2)) for own in kidney(seed, 1))
    return values, 255 * mask


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    workdir = Workdir(tmp_path_factory.mktemp("outlines"), CONFIG)
    (workdir.path / "my_kidney.py").write_text(own_anatomy.SOURCE)
    (workdir.path / "data/site").mkdir(parents=True)
    for seed, patient in enumerate([*PATIENTS, "unlabelled"]):
        for ending, values in list(zip(("", "_mask"), picture(seed), strict=True))[
            : 1 + (patient in PATIENTS)
        ]:
            save(values, workdir.path / f"data/site/k{patient}{ending}.png")
    workdir.run()
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(workdir.path)
        yield workdir


def outlines(study):
    paths = (study.path / "results/outlines/site").iterdir()
    return {path.name[1:].removesuffix("_outline.png"): np.array(Pictures.open(path)) > 0 for path in paths}


def trainer_of(results, with_masks=True):
    steps = {"detection/features": FEATURE, "stores/images": IMAGE, "stores/masks": MASK}
    stores = [by_series(sorted(results.glob(f"{step}/*")), name) for step, name in steps.items()]
    known = set(read_table(results / "tables/slices.tsv").dropna(subset="lesion_voxels").series)
    stores[2] = {series: store for series, store in stores[2].items() if series in known and with_masks}
    first = models.Model.load(results / "detection/first_probe", trust=True)
    return Trainer(first, *stores, defaults("detect") | OUTLINING)


def test_the_tables_give_the_dice_of_the_files_for_the_patients_who_did_not_teach(study):
    taught, found = set(study.table("taught").patient), outlines(study)
    assert len(taught) == 2 and set(found) == {*PATIENTS, "unlabelled"}
    truth = {
        patient: picture(seed)[1][0] > 0 for seed, patient in enumerate(PATIENTS) if patient not in taught
    }
    dice = np.mean(
        [2 * (found[name] & own).sum() / (found[name].sum() + own.sum()) for name, own in truth.items()]
    )
    rows = study.table("detection").query("region == 'all'").set_index("detector")
    assert rows.loc["default", ["labelled", "n_dice", "dice"]].tolist() == [2, 3, pytest.approx(dice)]
    assert min(dice, rows.dice["darkness"]) > 0.6 > 0.3 > rows.dice["position"] and rows.dice.notna().all()
    assert study.table("taught").chose_features.all()  # Their small cysts raised the resolution.
    curve = study.table("label_curve")
    assert curve[["labelled", "draw", "n"]].to_numpy().tolist() == [
        [0, 0, 3],
        [1, 0, 3],
        [1, 1, 3],
        [4, 0, 3],
    ]
    assert curve.gain[1] == pytest.approx(curve.dice[1:3].mean() - curve.dice[0], abs=1e-5)
    assert curve.gain_low[1] < curve.gain[1] < curve.gain_high[1]
    measured = study.table("measurements").dropna(subset="dice")
    assert set(measured.patient) == set(truth) and measured.dice.mean() == pytest.approx(dice)
    assert curve.dice.iloc[-1] > 0.7
    np.testing.assert_array_equal(lp.Results(study.path).outline("003"), [found["003"]])
    bare = study.copy(study.path.with_name("bare")).path  # Release 8a1eee1 wrote no such table for `outline`.
    (bare / "results/tables/series.tsv").unlink()
    np.testing.assert_array_equal(lp.Results(bare).outline("003"), [found["003"]])
    assert set(study.table("suggested").patient) == set(found) - taught
    report = (study.path / "results/report.html").read_text(encoding="utf-8")
    assert f"mean Dice of {dice:.3f}" in report and "outlines of 2 patients" in report
    assert json.loads((study.path / "results/detector/detector.json").read_text())["labelled"] == 2


def test_only_the_masks_of_the_chosen_patients_are_opened(study, tmp_path):
    results = shutil.copytree(study.path / "results", tmp_path / "results")
    taught, series = study.table("taught").patient.tolist(), study.table("candidate_series")
    for one in series.series[~series.patient.isin(taught)]:
        (results / f"stores/masks/b/{one}/mask.zarr/runs/zarr.json").write_text("no array can be read")
    trainer = trainer_of(results)
    assert trainer.labels.known.choose(2, 0) == taught
    features = open_features(trainer.pool.stores[series.series[0]])
    ours, stored = trainer.fit(taught), models.Model.load(results / "detector", trust=True).head
    assert np.abs(ours.cells(features) - stored.cells(features)).mean() < 1e-3
    for store in results.glob("stores/masks/*/*/mask.zarr"):
        shutil.rmtree(store)
    blind, seeing = trainer_of(results, with_masks=False).fit([]), trainer_of(study.path / "results").fit([])
    np.testing.assert_array_equal(blind.cells(features), seeing.cells(features))


def test_who_is_labelled_is_checked(study):
    drawn = trainer_of(study.path / "results").labels.known
    assert drawn.choose("all", 0) == PATIENTS and drawn.choose(["003", " 001"], 0) == ["001", "003"]
    for labelled, message in [
        (6, "only 5 patients"),
        (["3"], "Did you mean '003'"),
        (["unlabelled"], "no usable mask"),
    ]:
        with pytest.raises(lp.InputError, match=message):
            drawn.choose(labelled, 0)


def test_a_folder_is_outlined_with_one_model_past_its_bad_files(study, tmp_path, monkeypatch, capsys):
    new, model = shutil.copytree(study.path / "data", tmp_path / "new"), study.path / "results/detector"
    (new / "kcut.png").write_bytes((new / "site/k000.png").read_bytes()[:200])
    save(np.random.default_rng(0).integers(600, 900, (1, 64, 80), np.uint16), new / "knoise.png")
    loads, encoder = [], models.CanvasEncoder
    monkeypatch.setattr(models, "CanvasEncoder", lambda *given: loads.append(1) or encoder(*given))
    command = ["detect", str(new), "--model", str(model), "--out", str(new / "found"), "--trust-code"]
    for more in ([], ["--force"]):
        with pytest.raises(SystemExit, match=r"have no result:\s+kcut\.png: .*damaged"):
            main([*command, *more])
    assert len(loads) == 2 and "knoise.png: it is unlike" in capsys.readouterr().err
    rows = read_table(new / "found/images.tsv").set_index("image")
    assert rows.status.value_counts().to_dict() == {"ok": 7, "refused": 1, "skipped": 1}
    assert rows.index[rows.warning != ""].tolist() == ["knoise.png"]
    shutil.move(new / "found", tmp_path)
    with pytest.warns(UserWarning, match="kcut.png has no result|knoise.png: it is unlike"):
        found = lp.Detector.load(model, trust=True)(new)
    assert (len(found), list(found.refused)) == (7, ["kcut.png"])
    written = np.array(Pictures.open(tmp_path / "found/outlines/site/kunlabelled_outline.png")) > 0
    np.testing.assert_array_equal(found["site/kunlabelled.png"].outline, written)
    assert (written != outlines(study)["unlabelled"]).sum() <= 2 < written.sum()


EDITED = ["outlines/site/k000_outline.png", "tables/detection.tsv", "provenance/detect.methods.txt"]
ADDED = ["outlines/notes.txt", "overlays/notes.txt", "candidates/notes.txt"]
BESIDE = ["results/notes.txt", "results/tables/mine.tsv", "results/figures/mine.png", "labels/notes.txt"]


@pytest.fixture(scope="module")
def outlined_again(study, tmp_path_factory):
    """A copy in which two masks have moved, a file is cut off and a user has worked. With its run's log."""
    copy, taught = study.copy(tmp_path_factory.mktemp("again") / "study"), study.table("taught").patient
    for patient in (taught[0], min(set(PATIENTS) - set(taught))):
        moved = np.roll(picture(int(patient))[1], (12, -14), (1, 2))
        save(moved, copy.path / f"data/site/k{patient}_mask.png")
    (copy.path / "data/site/kcut.png").write_bytes((copy.path / "data/site/k000.png").read_bytes()[:200])
    (copy.path / "labels").mkdir()
    for name in [*(f"results/{name}" for name in (*EDITED, *ADDED)), *BESIDE]:
        (copy.path / name).write_text(f"my work on {name}")
    return copy, copy.run("outline")


def test_a_patients_own_mask_is_their_outline_and_never_reaches_the_head_that_judges_them(
    study, outlined_again
):
    changed, partner = study.table("taught").patient
    moved = np.roll(picture(int(changed))[1][0], (12, -14), (0, 1))
    np.testing.assert_array_equal(outlines(outlined_again[0])[changed], moved > 0)
    trainers = [trainer_of(own.path / "results") for own in (study, outlined_again[0])]
    features = open_features(next(iter(trainers[0].pool.stores.values())))
    (before, fold_of), (after, _) = (trainer.cross_fit([changed, partner]) for trainer in trainers)
    for patient in (changed, partner):
        cells = [heads[str(fold_of[patient])].cells(features) for heads in (before, after)]
        assert np.array_equal(*cells) == (patient == changed)


def test_outlining_checks_the_cohort_and_sets_the_earlier_results_aside(outlined_again):
    results, log = outlined_again[0].path / "results", outlined_again[1]
    assert "kcut.png: it is damaged" in log and "now in results/outdated" in log
    for name in ("tables/label_curve.tsv", "figures/fig9_detection.png", "report.html", *EDITED[1:]):
        assert not (results / name).exists() and (results / "outdated" / name).exists()


def test_no_run_loses_what_a_user_wrote_or_edited(outlined_again, tmp_path):
    study = outlined_again[0].copy(tmp_path / "study")
    (kept,) = study.path.glob("kept/*")
    assert f"is saved in kept/{kept.name}" in outlined_again[1]
    (study.path / "results/outlines/site/k001_outline.png").write_text("later work")
    study.run("all", "outline", "--delete-all-output")
    for name in (*EDITED, *ADDED):
        assert (kept / name).read_text() == f"my work on results/{name}"
    for name in BESIDE:
        assert (study.path / name).read_text() == f"my work on {name}"
    assert [path.read_text() for path in study.path.glob("kept/*/outlines/site/k001*")] == ["later work"]
    assert len([path for path in study.path.glob("kept/**/*") if path.is_file()]) == 7
