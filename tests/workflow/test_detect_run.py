"""The detector from phantom DICOM to its figure, without masks, and on a new scan."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import SimpleITK as sitk
from dicom_factory import Scan
from released.columns import OF_THE_PROBE, assert_released_columns
from workdir import TINY, Workdir

from lesionprobe.cli import main
from lesionprobe.detection.exports.export import FILES
from lesionprobe.detection.model import HeldOut
from lesionprobe.files.tables import read_table
from lesionprobe.phantoms.phantom_dicom import write_phantom

DETECT = {"backbone": "tiny", "planes": 60, "pixel_mm": 1.0, "scans": 2, "views": ["axial", "coronal"]}
DETECT |= {
    "draws": 1,
    "steps": 20,
    "crops": 960,
}
CONFIG = {
    "cohort": {"source": "folder", "path": "ct"},
    "studies": ["detect"],
    "backbones": [TINY],
    "detect": DETECT,
}


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    workdir = Workdir(tmp_path_factory.mktemp("detect"), CONFIG)
    write_phantom(workdir.path / "ct", patients=3, slices=12, size=192)
    workdir.run("fetch")
    workdir.run_offline()
    return workdir


def detect(fitted, series, out, *more):
    main(["detect", str(series), "--model", str(fitted.path / "results/detector"), "--out", str(out), *more])
    return read_table(out / "candidates.tsv")


def test_the_planted_nodules_are_found_and_beside_their_controls(fitted):
    lung = fitted.table("detection").query("region == 'lung'").set_index("detector")
    assert " ".join(lung.index) == ("default knn blob hessian lung_fraction centre bright dark position")
    assert (lung.n_slices[:-1] == 36).all() and lung.n_healthy["default"] == 1
    # The nodules are spheres, which a blob filter must find.
    assert lung.auroc["default"] > 0.85 and lung.cpm["default"] > lung.cpm["lung_fraction"]
    assert lung.cpm["blob"] > 0.9 and lung.cpm["hessian"] > 0.9
    assert (
        lung.n_nodules["default"]
        == fitted.table("series")
        .query("modality == 'CT' & lesion_voxels > 0")
        .segments.str.count("Nodule")
        .sum()
    )
    assert lung.cohort.str.contains("synthetic").all()
    assert "SYNTHETIC-" not in (fitted.path / "results/detector/detector.json").read_text()
    assert fitted.pending() == set()
    assert_released_columns(fitted.path / "results", "detect")
    report = (fitted.path / "results/report.html").read_text(encoding="utf-8")
    assert f"AUROC is {lung.auroc['default']:.3f}" in report


def test_a_report_is_of_what_has_been_run_and_starts_no_other_study(fitted):
    depth = ("--config", "studies=[depth]")
    assert fitted.pending("report", *depth) <= {"write_provenance", "write_report", "report"}
    assert "embed" in fitted.pending(*depth)


def test_without_any_seg_the_detector_and_the_candidates_are_the_same(fitted, tmp_path):
    blind = Workdir(tmp_path, CONFIG)
    shutil.copytree(fitted.path / "ct", tmp_path / "ct", ignore=shutil.ignore_patterns("seg.dcm"))
    blind.run("detect")
    for name in ("detector/detector.json", "tables/candidates.tsv"):
        assert (tmp_path / "results" / name).read_text() == (fitted.path / "results" / name).read_text()
    assert blind.table("detection").auroc.isna().all()


def test_the_command_agrees_with_the_workflow_only_for_a_patient_who_was_not_fitted_on(fitted, tmp_path):
    same = {}
    for patient, ours in fitted.table("candidates").groupby("patient"):
        theirs = detect(fitted, fitted.path / "ct" / patient, tmp_path / patient)
        same[patient] = len(ours) == len(theirs) and np.allclose(ours.score, theirs.score, atol=1e-3)
        assert {path.name for path in (tmp_path / patient).glob("[!.]*")} == {
            *FILES,
            "outline.dcm",
            "outcome.json",
        }
    assert sorted(same.values()) == [False, False, True]


def test_crops_with_masks_teach_the_networks_and_are_not_missed_lesions(fitted, tmp_path):
    rows, ball = ["patient,image,mask"], np.linalg.norm(np.indices((24, 24, 24)).T - 11.5, axis=-1) < 4
    for folder in sorted((fitted.path / "ct").glob("SYN*")):
        rows.append(f"{folder.name},{folder / 'ct'},{''.join(map(str, folder.glob('seg.dcm')))}")
    for number in range(3):
        grain = np.random.default_rng(number).integers(20, 45, ball.shape)
        for name, values in (("cube", grain + 180 * ball), ("mask", ball)):
            sitk.WriteImage(
                sitk.GetImageFromArray(values.astype(np.uint8)), tmp_path / f"{name}{number}.nii.gz"
            )
        rows.append(f"crop{number},cube{number}.nii.gz,mask{number}.nii.gz")
    (tmp_path / "sheet.csv").write_text("\n".join(rows))
    cohort = {"source": "sheet", "path": "sheet.csv", "anatomy": "chest", "picture_window": [-1024, 300]}
    cohort["missing_mask"] = "negative"
    study = Workdir(tmp_path, CONFIG | {"cohort": cohort, "detect": DETECT | {"crops": 32, "formats": []}})
    study.run("detect")
    series, marked = study.table("series"), len(fitted.table("nodules"))
    assert series.reason.str.contains("read as -1024 to 300 HU").sum() == 3
    log = (tmp_path / "results/logs/fit_first_probe.log").read_text()
    assert f" {marked + 3} real lesions teach" in log and len(study.table("taught")) == 6
    own = study.table("detection").iloc[0]
    assert (own.n_scans, own.n_refused, own.n_nodules) == (3, 0, fitted.table("detection").n_nodules[0])
    fold_of = HeldOut.open(tmp_path / "results/detection/held_out.safetensors").fold_of
    assert sorted(fold_of) == [f"SYNTHETIC-00{number}" for number in (1, 2, 3)]


def test_a_cohort_with_gaps_also_gets_the_probe_and_its_controls(fitted, tmp_path):
    study = Workdir(
        tmp_path, CONFIG | {"detect": DETECT | {"crops": 32, "scans": 3, "planes": 30, "formats": []}}
    )
    shutil.copytree(fitted.path / "ct", tmp_path / "ct")
    healthy = tmp_path / "ct/SYNTHETIC-003"
    (healthy / "seg.dcm").unlink()
    for path in sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(healthy / "ct"))[4:7]:
        Path(path).unlink()
    warned = tmp_path / "warned"
    detect(fitted, healthy, warned)
    assert "it has gaps" in json.loads((warned / "outcome.json").read_text())["warning"]
    study.run("detect")
    assert set(OF_THE_PROBE) < set(study.table("detection").detector)
    assert {f"{name}_found_at" for name in OF_THE_PROBE} < set(study.table("nodules"))
    assert not study.table("candidate_series").warning.str.contains("gaps").any()
    assert (tmp_path / "results/detector/probe.safetensors").exists()
    assert not (fitted.path / "results/detector/probe.safetensors").exists()


def test_a_folder_of_several_series_gives_each_its_result(fitted, tmp_path):
    table = detect(fitted, fitted.path / "ct", tmp_path)
    assert table.patient.nunique() == len(list(tmp_path.glob("outlines/*/ct/*_outline.dcm"))) == 3
    with pytest.raises(SystemExit, match="Choose one of the CT series"):
        detect(fitted, fitted.path / "ct", tmp_path / "one", "--series", "1.2.3")


def test_a_prone_nifti_of_the_same_chest_gives_the_same_candidates(fitted, tmp_path, capsys):
    folder = fitted.path / "ct/SYNTHETIC-001/ct"
    image = sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder)))
    sitk.WriteImage(sitk.DICOMOrient(image, "RAS"), tmp_path / "chest.nii.gz")
    tables = [
        detect(fitted, path, tmp_path / "out", "--force") for path in (folder, tmp_path / "chest.nii.gz")
    ]
    pd.testing.assert_frame_equal(*(own.loc[:2, "score":"diameter_mm"] for own in tables), atol=0.01)
    assert "no dicom export: the source is not DICOM" in capsys.readouterr().out
    assert not (tmp_path / "out/candidates.dcm").exists()


def test_a_mistake_ends_in_its_cause(fitted, tmp_path):
    Scan(axes=(1, 0, 0, 0, 0, -1)).write(tmp_path / "coronal")
    solid = Scan()
    solid.values[:] = 40
    solid.slices = [solid._slice(index) for index in range(4)]
    solid.write(tmp_path / "solid")
    gas = Scan(shape=(4, 100, 100), spacing=(3, 3))
    gas.values[:] = 40
    gas.values[:, 20:36, 40:56] = -980
    gas.slices = [gas._slice(index) for index in range(4)]
    gas.write(tmp_path / "gas")
    for series, message in {
        tmp_path / "nowhere": "does not exist",
        tmp_path / "coronal": "not an axial CT",
        tmp_path / "solid": "no lung",
        tmp_path / "gas": "no lung",
        fitted.path / "config.yaml": "holds no CT series",
    }.items():
        with pytest.raises(SystemExit, match=message):
            detect(fitted, series, tmp_path / "out")
    (tmp_path / "out/candidates.tsv").write_text("mine")
    with pytest.raises(SystemExit, match="is yours"):
        detect(fitted, tmp_path / "solid", tmp_path / "out")


def test_a_damaged_or_newer_detector_is_refused(fitted, tmp_path):
    model = shutil.copytree(fitted.path / "results/detector", tmp_path / "model")
    command = ["detect", "ct", "--model", str(model), "--out", str(tmp_path / "out")]
    weights = model / "networks.safetensors"
    weights.write_bytes(weights.read_bytes()[:-4] + b"0000")
    with pytest.raises(SystemExit, match="safetensors is missing or damaged"):
        main(command)
    (model / "detector.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(SystemExit, match="Upgrade"):
        main(command)
