"""A third anatomy from the working directory, through both studies, and what a change then redoes."""

import numpy as np
import own_anatomy
import pytest
from own_anatomy import kidney, save
from workdir import TINY, Workdir

CONFIG = {
    "cohort": {"source": "sheet", "path": "data/cohort.csv", "anatomy": "my_kidney:Kidney"},
    "studies": ["depth", "detect"],
    "backbones": [TINY],
    "seeds": [0],
    "depth": {"rank": 8, "selector_slices": 4, "implant_slices": 12, "splits": ["crossfit"]},
    "detect": {"backbone": "tiny", "planes": 24, "scans": 2},
}
PER_SERIES = ["detection/*/probabilities.zarr/zarr.json", "candidates/*/outcome.json"]
PER_SERIES += ["detection/*/judged.zarr/zarr.json"]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Five patients, of whom the last has no kidney in the picture."""
    workdir = Workdir(tmp_path_factory.mktemp("kidneys"), CONFIG)
    (workdir.path / "my_kidney.py").write_text(own_anatomy.SOURCE)
    own_anatomy.write_cohort(workdir.path / "data", 5)
    empty = np.zeros_like(kidney(4)[0])
    save(empty, workdir.path / "data/4-mask.nii.gz")
    save(empty, workdir.path / "data/4.nii.gz")
    workdir.run()
    return workdir


def test_the_depth_study_has_its_region_its_control_and_its_implants(study):
    assert len(own_anatomy.SOURCE.splitlines()) < 60
    auroc = study.table("auroc")
    assert set(auroc.region) == {"all", "kidney"}
    best = auroc.query("region == 'all'").groupby("scorer").auroc.max()
    assert best["darkness"] > 0.9 and best["implant"] > 0.8
    assert not {"lung_fraction", "blob"} & set(best.index)


def test_the_detector_finds_the_cysts_and_a_refusal_stops_no_other_series(study):
    rows = study.table("detection").query("region == 'kidney'").set_index("detector")
    assert list(rows.index) == ["default", "knn", "darkness"]
    assert rows.auroc["default"] > 0.85 and rows.cpm["default"] > 0.7 and rows.n_nodules["default"] == 4
    series = study.table("candidate_series").set_index("patient")
    assert series.status.tolist() == ["ok"] * 4 + ["refused"]
    assert series.reason["p4"] == "no kidney was found in it"
    assert study.pending() == set()


def test_the_report_speaks_of_cysts_and_not_of_the_chest(study):
    text = "".join(
        (study.path / f"results/provenance/{one}.methods.txt").read_text() for one in CONFIG["studies"]
    )
    assert "my_kidney:Kidney" in text and "lung" not in text and "nodule" not in text
    report = (study.path / "results/report.html").read_text(encoding="utf-8")
    assert "In the kidney, the detector" in report


def test_a_changed_file_redoes_only_its_own_series(study):
    def written():
        files = (file for pattern in PER_SERIES for file in (study.path / "results").glob(pattern))
        return {file.relative_to(study.path / "results"): file.stat().st_mtime_ns for file in files}

    before, ids = written(), study.table("candidate_series").set_index("patient").series
    # The detector has not been fitted on the one image, and never sees the other's mask.
    save(np.ones_like(kidney(4)[0]), study.path / "data/4.nii.gz")
    save(np.roll(kidney(0)[1], 1, axis=2), study.path / "data/0-mask.nii.gz")
    study.run("results/tables/detection.tsv", f"results/candidates/{ids['p1']}")
    redone = {file.parts[1:3] for file, time in written().items() if time != before[file]}
    own = {(ids["p4"], name) for name in ("probabilities.zarr", "outcome.json", "judged.zarr")}
    assert redone == {*own, (ids["p0"], "judged.zarr")}


def test_an_edit_of_the_anatomy_reruns_what_uses_it(study):
    study.run("results/detector")
    (study.path / "my_kidney.py").write_text(own_anatomy.SOURCE.replace("0.6", "0.55"))
    assert "fit_detector" in study.pending("results/detector")
