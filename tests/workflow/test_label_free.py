"""What is called label-free must come out the same with no mask in the cohort."""

import shutil

import numpy as np
import pandas as pd
import pytest
import yaml

from lesionprobe.claims.verdicts import PAPERS
from lesionprobe.files.tables import read_table
from lesionprobe.scoring.bank import Bank
from lesionprobe.scoring.scores import Scores


@pytest.fixture(scope="module")
def unlabelled(finished, tmp_path_factory):
    """The same CT without any SEG. Only the weights are taken over."""
    workdir = type(finished)(tmp_path_factory.mktemp("unlabelled"))
    shutil.copytree(
        finished.path / "results/phantom", workdir.path / "ct", ignore=shutil.ignore_patterns("seg.dcm")
    )
    shutil.copytree(finished.path / "results/weights", workdir.path / "results/weights")
    config = yaml.safe_load((finished.path / "config.yaml").read_text())
    workdir.configure(config | {"seeds": [1], "cohort": {"source": "folder", "path": "ct"}})
    workdir.run()
    return workdir


def test_without_masks_the_bank_the_selectors_and_the_block_are_the_same(finished, unlabelled):
    assert unlabelled.table("slices").lesion_voxels.isna().all()
    ours, theirs = (Bank.open(run.path / "results/banks/crossfit-1.zarr") for run in (finished, unlabelled))
    pd.testing.assert_frame_equal(ours.slices, theirs.slices)
    np.testing.assert_array_equal(ours.chosen, theirs.chosen)
    pd.testing.assert_frame_equal(
        finished.table("mechanism"), unlabelled.table("mechanism"), check_exact=True
    )
    values, selection = (
        finished.table(name).query("seed == 1").reset_index(drop=True)
        for name in ("selector_values", "selection")
    )
    pd.testing.assert_frame_equal(values, unlabelled.table("selector_values"), check_exact=True)
    assert selection.block.equals(unlabelled.table("selection").block) and "default" in set(
        selection.selector
    )


def test_without_masks_there_are_scores_and_heat_maps_but_no_judgement(unlabelled):
    assert (
        pd.read_parquet(unlabelled.path / "results/patches/dinov2-small/crossfit-1.parquet").knn_1.gt(0).all()
    )
    assert (unlabelled.path / "results/figures/fig5_heat_maps_dinov2-small.png").is_file()
    assert unlabelled.table("auroc").auroc.isna().all()
    assert unlabelled.table("selection").regret.isna().all()
    assert "NO VERDICT" in (unlabelled.path / "results/reports/gate1.md").read_text()


def test_no_patient_is_scored_against_their_own_tokens(finished):
    """A scored patch that is itself in the bank would have a nearest neighbour at distance 0."""
    results = finished.path / "results"
    bank, scores = (
        Bank.open(results / "banks/crossfit-0.zarr"),
        Scores.open(results / "scores/dinov2-small/crossfit.variants.zarr"),
    )
    assert len(bank.slices.merge(scores.slices)) > 0
    assert scores.maps["knn@k=1", 12].min() > 0.01


def test_a_phantom_gives_no_verdict(finished):
    assert set(finished.table("claims").verdict) == {"not run"}


def test_every_claim_names_a_quantity_that_a_run_measures(finished):
    wanted = set(read_table(PAPERS).query("study == 'depth'").quantity)
    assert wanted - set(finished.table("findings").quantity) == {"prevalence_percent_grid_14"}
    assert "prevalence_percent_grid_8" in set(finished.table("findings").quantity)
