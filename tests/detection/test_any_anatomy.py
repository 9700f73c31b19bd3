"""Fit a detector on something that is no chest, and apply it from Python and from the command line."""

import copy
import json
import shutil

import numpy as np
import own_anatomy
import pandas as pd
import pydicom
import pytest
import SimpleITK as sitk
import torch
import transformers
from dicom_factory import Scan
from own_anatomy import kidney, save
from sklearn.metrics import roc_auc_score
from workdir import TINY

from lesionprobe.api.detector import Detector
from lesionprobe.base.errors import InputError
from lesionprobe.cli import main
from lesionprobe.detection.extraction import extract_features
from lesionprobe.detection.model import HeldOut, Model
from lesionprobe.detection.postprocessing.peaks import merge_peaks
from lesionprobe.files.tables import read_table
from lesionprobe.imaging.images import Image
from lesionprobe.ingest.finding.loose_images import find_image
from lesionprobe.ingest.ingest_image import read_image

KIDNEY = "my_kidney:Kidney"
SMALL = {"untrained": True, "model_args": {"depth": 2, "embed_dim": 32, "num_heads": 2}}
ENCODERS = {
    "clip": {"architecture": "vit_base_patch16_clip_224", **SMALL},
    "relpos": {"architecture": "vit_relpos_small_patch16_224", **SMALL},
    "cnn": {"architecture": "resnet10t", "untrained": True, "model_args": {"channels": [8, 12, 16, 24]}},
    "one-block": {"factory": "my_conv:make"},
}


@pytest.fixture(scope="module", autouse=True)
def module_of_the_user(tmp_path_factory):
    folder = tmp_path_factory.mktemp("code")
    (folder / "my_kidney.py").write_text(own_anatomy.SOURCE)
    (folder / "my_conv.py").write_text("import torch\ndef make(): return torch.nn.Conv2d(3, 32, 16, 16)")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        yield


def cohort(folder, **options):
    sheet = own_anatomy.write_cohort(folder / "data", 3, **options)
    return [sheet.parent / name for name in pd.read_csv(sheet).image]


def fit(folder, images, anatomy, backbone=TINY, planes=24):
    settings = {
        "anatomy": anatomy,
        "backbone": backbone,
        "planes": planes,
        "folds": 2,
        "rounds": 0,
        "refiner": "none",
    }
    Detector.fit(images, **settings).save(folder / "detector")
    return folder / "detector"


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    return cohort(tmp_path_factory.mktemp("kidneys"))


@pytest.fixture(scope="module")
def model(tmp_path_factory, images):
    return fit(tmp_path_factory.mktemp("model"), images, KIDNEY)


def dice(first, second):
    return 2 * (first & second).sum() / (first.sum() + second.sum())


@pytest.mark.parametrize(("orientation", "ending"), [("LPS", ".nii.gz"), ("RAI", ".nrrd"), ("ASL", ".nii")])
@pytest.mark.slow
def test_the_arrays_lie_on_the_files_own_voxels(model, tmp_path, orientation, ending):
    scan, mask = (save(own, tmp_path / f"{n}{ending}", orientation) for n, own in enumerate(kidney(9)))
    truth = sitk.GetArrayFromImage(sitk.ReadImage(mask)) > 0
    found = Detector.load(model, trust=True)(scan)
    assert found.probability.shape == found.outline.shape == truth.shape
    assert dice(found.ranks == 1, truth) > 0.5
    assert found.probability[truth].mean() > 20 * found.probability[~truth].mean()
    best = found.candidates.iloc[0]
    assert truth[best.slice_index, best.row, best.column]
    place = sitk.ReadImage(scan).TransformIndexToPhysicalPoint(
        [int(best[name]) for name in ("column", "row", "slice_index")]
    )
    assert best[["x_mm", "y_mm", "z_mm"]].tolist() == pytest.approx(place, abs=3)


@pytest.mark.slow
def test_python_and_the_command_agree_on_dicom_and_the_exports_name_no_lung(model, tmp_path):
    scan = Scan(shape=(6, 64, 80), spacing=(2, 2))
    scan.values[:], truth = kidney(9)
    scan.slices = [scan._slice(index) for index in range(6)]
    for one in scan.slices:
        one.Modality, one.SOPClassUID = "MR", pydicom.uid.MRImageStorage
    scan.write(tmp_path / "mr")
    found = Detector.load(model, trust=True)(tmp_path / "mr")
    assert dice(found.ranks == 1, truth > 0) > 0.5
    assert found.sop_instance_uids == [one.SOPInstanceUID for one in scan.slices]
    main(["detect", str(tmp_path / "mr"), "--model", str(model), "--out", str(tmp_path), "--trust-code"])
    pd.testing.assert_frame_equal(
        *(
            own.loc[:, "rank":"slice_index"]
            for own in (read_table(tmp_path / "candidates.tsv"), found.candidates)
        ),
        atol=1e-3,
    )
    for name, array in (("candidates", found.ranks), ("probability", found.probability)):
        np.testing.assert_array_equal(
            sitk.GetArrayFromImage(sitk.ReadImage(tmp_path / f"{name}.nii.gz")), array
        )
        dataset = pydicom.dcmread(tmp_path / f"{name}.dcm")
        text = " ".join(str(element.value) for element in dataset.iterall() if element.VR == "LO").lower()
        assert "lung" not in text and "nodule" not in text
    assert "probability of a cyst" in text


def test_a_users_code_runs_only_when_trusted(model, tmp_path, monkeypatch):
    shared = shutil.copytree(model, tmp_path / "shared")
    (tmp_path / "eager.py").write_text("open('ran', 'w').close()")
    monkeypatch.chdir(tmp_path)
    metadata = json.loads((shared / "detector.json").read_text())
    factory = {"anatomy": "generic", "backbone": metadata["backbone"] | {"factory": "eager:make"}}
    for change in ({"anatomy": "eager:Organ"}, factory, {"anatomy": "generic", "refiner": "eager:Edges"}):
        (shared / "detector.json").write_text(json.dumps(metadata | change))
        with pytest.raises(InputError, match=r"would import and run 'eager:.*trust=True"):
            Detector.load(shared)
        with pytest.raises(SystemExit, match="--trust-code"):
            main(["detect", "scan.nii", "--model", str(shared), "--out", "found"])
    assert not (tmp_path / "ran").exists()


def test_an_image_without_the_organ_is_refused(model, tmp_path):
    with pytest.raises(InputError, match="no kidney was found"):
        Detector.load(model, trust=True)(save(np.zeros((4, 20, 20), np.uint16), tmp_path / "empty.nii"))


@pytest.mark.slow
def test_a_fitting_patient_is_read_by_the_probe_that_has_not_seen_them(model, images):
    fitted = Model.load(model, trust=True)
    image, other = Image(read_image(find_image(images[0]))), copy.deepcopy(fitted.probe)
    other.mean += 1
    final = extract_features(fitted, image).maps
    for patient, same in ((image.patient, False), ("another patient", True)):
        held_out = HeldOut([fitted.probe, other], {patient: 1})
        assert np.array_equal(extract_features(fitted, image, held_out).maps, final) == same


def contrast(model):
    """How much higher a new cyst scores than the kidney around it."""
    values, truth = kidney(9, slices=2)
    found = Detector.load(model, trust=True)(save(values, model.parent / "new.nii"))
    inside = (values > 600) & (truth == 0)
    return found.probability[truth > 0].mean() / found.probability[inside].mean()


@pytest.mark.parametrize("name", ENCODERS)
@pytest.mark.slow
def test_every_kind_of_encoder_is_fitted_saved_and_finds_the_cyst(tmp_path, images, name):
    assert contrast(fit(tmp_path, images, KIDNEY, {"name": name, **ENCODERS[name]}, planes=12)) > 3


@pytest.mark.slow
def test_a_detector_holds_all_that_its_transformers_model_needs(tmp_path, images):
    sizes = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2, "num_attention_heads": 2}
    torch.manual_seed(0)
    transformers.ViTModel(transformers.ViTConfig(**sizes)).save_pretrained(tmp_path / "hf")
    transformers.ViTImageProcessor().save_pretrained(tmp_path / "hf")
    entry = {"name": "hf", "transformers": str(tmp_path / "hf")}
    model = fit(tmp_path, images, KIDNEY, entry, planes=12)
    shutil.rmtree(tmp_path / "hf")
    assert contrast(model) > 3


@pytest.mark.slow
def test_generic_is_fitted_on_single_pictures_and_needs_no_trust(tmp_path):
    # Its implants are faint, and of either sign, which an untrained model cannot tell from the rest.
    model = fit(tmp_path, cohort(tmp_path, ending=".png", slices=1), "generic", "dinov2-small")
    values, truth = kidney(9, slices=1)
    found = Detector.load(model)(save(values, tmp_path / "new.png"))
    assert found.probability.shape == (64, 80)
    assert roc_auc_score(truth.ravel(), found.probability.ravel()) > 0.8
    best = found.candidates.iloc[0]
    assert np.pi / 4 * best.diameter_px**2 == pytest.approx((found.ranks == 1).sum())


def test_without_a_reach_a_large_lesion_is_one_candidate_but_still_ends_at_a_gap():
    values = np.zeros((3, 100, 100), np.float32)
    values[:, 10:90, 40:50] = np.linspace(0.9, 0.6, 80)[:, None]
    values[2] = values[2, ::-1] / 1.1
    positions = np.array([0, 5, 60])
    peaks = merge_peaks(values, positions, 2.0, most=5, reach_mm=None)
    np.testing.assert_array_equal(peaks.regions, (values > 0) * np.array([1, 1, 2])[:, None, None])
    assert not merge_peaks(values, positions, 2.0, most=5).regions[:2, 23:].any()


@pytest.mark.slow
def test_a_pixel_size_from_the_command_or_python_gives_millimetres(model, tmp_path):
    (tmp_path / "new").mkdir()
    picture, volume = (save(kidney(9)[0][1:], tmp_path / f"new/a{ending}") for ending in (".png", ".nii"))
    detector = Detector.load(model, trust=True)
    found = detector(picture, pixel_mm=2)
    true = 2 * np.sqrt(4 * (found.ranks == 1).sum() / np.pi)
    assert found.candidates.diameter_mm[0] == pytest.approx(true) and 10 < true < 20
    assert detector(picture).candidates.filter(like="_mm").isna().all(axis=None)
    command = ["detect", str(picture), "--model", str(model), "--trust-code", "--out", str(tmp_path)]
    main([*command, "--pixel-mm", "2"])
    assert read_table(tmp_path / "candidates.tsv").diameter_mm[0] == pytest.approx(true)
    with pytest.warns(UserWarning, match="a.nii: its header's pixel size of 2 mm is used"):
        both = dict(detector.each(tmp_path / "new", pixel_mm=1.9))
    pd.testing.assert_series_equal(*(one.candidates.diameter_mm for one in (both["a.nii"], detector(volume))))
    for wrong in ("0", "-1", "nan"):
        with pytest.raises(SystemExit, match="must be a positive number"):
            main([*command, "--force", "--pixel-mm", wrong])


@pytest.mark.slow
def test_the_commands_table_indexes_a_turned_volumes_own_voxels(model, tmp_path):
    scan = save(kidney(9)[0], tmp_path / "scan.nii", "ASL")
    main(["detect", str(scan), "--model", str(model), "--trust-code", "--out", str(tmp_path)])
    best = read_table(tmp_path / "candidates.tsv").iloc[0]
    ranks = sitk.ReadImage(tmp_path / "candidates.nii.gz")
    assert ranks.IsSameImageGeometryAs(sitk.ReadImage(scan))
    assert sitk.GetArrayFromImage(ranks)[best.slice_index, best.row, best.column] == 1
