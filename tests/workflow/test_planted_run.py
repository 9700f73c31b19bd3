"""The forecast study on visits that are planted in an ingested cohort."""

import json

import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage
from workdir import TINY, Workdir

from lesionprobe.forecast.stores import open_cohort

LARGE = 0  # A validation patient.
CONFIG = {
    "studies": ["forecast"],
    "backbones": [TINY],
    "cohort": {"source": "sheet", "path": "cohort.csv", "modality": "MR"},
    "forecast": {
        "cohort": {"source": "planted", "planted": {"courses": 2}},
        "covariates": ["age"],
        "shares": {"validation": 0.34, "test": 0},
        "crop": {"crop_voxels": 28, "coverage_voxels": 12},
        "encoder": "tiny",
        "block": 2,
        "slabs": 1,
        "baseline": {"folds": 3},
        "correction": {"width": 8, "epochs": 1},
        "audit": {"permutations": 2},
    },
}


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    """Nine patients have a ball. One ball is so long that its second visit fails the coverage check."""
    workdir = Workdir(tmp_path_factory.mktemp("planted"), CONFIG)
    rows = ["patient,image,mask,Age"]
    for number in range(10):
        rng = np.random.default_rng(number)
        radii = (15 if number == LARGE else 3, 3, 3)
        ball = (np.linalg.norm((np.indices((36, 36, 36)).T - 18) / radii, axis=-1) < 1) & (number < 9)
        texture = ndimage.gaussian_filter(rng.normal(size=ball.shape), 1.5)
        for name, values in (("image", 500 + 100 * texture / texture.std() + 200 * ball), ("mask", ball)):
            image = sitk.GetImageFromArray(values.astype(np.int16))
            image.SetSpacing([2.1] * 3)
            sitk.WriteImage(image, workdir.path / f"{name}{number}.nii")
        rows.append(f"P{number},image{number}.nii,mask{number}.nii,{40 + number}")
    (workdir.path / "cohort.csv").write_text("\n".join(rows))
    workdir.run()
    return workdir


def test_no_anatomy_is_on_both_sides_and_each_counts_once(planted):
    train, audited = (
        open_cohort(planted.path / f"results/forecast/latents/{name}.zarr")
        for name in ("train", "validation")
    )
    assert not set(train.patients) & set(audited.patients)
    assert (len(train), len(set(train.patients))) == (12, 6)
    assert train.context[:, 2].tolist() == [40 + int(name[-1]) for name in train.patients]
    assert set(planted.table("contrasts").query("region == 'core'").n) == {2}
    patients = planted.table("forecast_patients")
    assert patients.groupby("patient").partition.nunique().max() == 1
    assert patients.set_index("patient").reason["SEMI-SYNTHETIC-P9"] == "no series with a lesion was read"
    assert patients.filter(like="_error_").max().max() < 1.5


def test_all_that_it_yields_is_labelled(planted):
    for name in (
        "contrasts",
        "forecast_losses",
        "forecast_errors",
        "forecast_kept",
        "forecast_power",
        "claims",
    ):
        assert planted.table(name).cohort.str.startswith("semi-synthetic, ").all()
    assert set(planted.table("claims").reason) == {"semi-synthetic data says nothing about a paper"}
    for page in ("reports/forecast.md", "report.html"):
        assert "The visits are semi-synthetic" in (planted.path / "results" / page).read_text(
            encoding="utf-8"
        )
    methods = (planted.path / "results/provenance/forecast.methods.txt").read_text(encoding="utf-8")
    assert "seeded 2 courses" in methods and "block 2 of" in methods and "given age" in methods
    assert len(json.loads((planted.path / "results/provenance/forecast.json").read_bytes())["series"]) == 8


def test_the_page_gives_the_result_with_the_uncovered_patient_kept(planted):
    assert set(planted.table("forecast_kept").query("region == 'core'").n) == {3}
    page = (planted.path / "results/reports/forecast.md").read_text(encoding="utf-8")
    assert "2 exclusions among the validation patients. With those kept, the core has 3 patients" in page
