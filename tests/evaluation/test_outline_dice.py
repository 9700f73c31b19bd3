"""Dice by patient, against values worked out by hand and against a plain search over thresholds."""

import numpy as np
import pandas as pd
import pytest

from lesionprobe.evaluation.detector.outline_dice import levels_of, overlaps_by_level
from lesionprobe.evaluation.detector.outline_table import outline_columns
from lesionprobe.files.storage import Store, put_array, write_store

# Patient a has two series, the detector refused c, and d has no lesion.
SLICES = pd.DataFrame(
    [
        ("a", "a1", 0, 10),
        ("a", "a2", 0, 30),
        ("a", "a2", 1, 0),
        ("b", "b", 0, 20),
        ("c", "c", 0, 5),
        ("d", "d", 0, 0),
    ],
    columns=["patient", "series", "slice_index", "lesion_voxels"],
).assign(boxed=False)


def stores(folder, arrays):
    for series, own in arrays.items():
        with write_store(folder / series, "judged") as store:
            for name, values in own.items():
                put_array(store, name, np.array(values))
    return {series: Store(folder / series, "judged") for series in arrays}


def test_dice_pools_a_patients_voxels_and_a_refused_lesion_is_a_miss(tmp_path):
    counts = {"a1": ([10, 10], [1]), "a2": ([0, 30], [1, 0]), "b": ([15, 30], [1]), "d": ([0, 4], [1])}
    judged = stores(
        tmp_path,
        {series: {"default.overlap": both, "default.top": top} for series, (both, top) in counts.items()},
    )
    row, _ = outline_columns("default", SLICES, judged, ())
    assert (row["dice"], row["n_dice"]) == (pytest.approx((0.25 + 0.6 + 0) / 3), 3)
    assert row["dice_low"] < row["dice"] < row["dice_high"]
    assert (row["clean_slices_outlined"], row["n_clean_slices"]) == (0.5, 2)
    assert (row["clean_series_outlined"], row["n_clean_series"]) == (1, 1)
    assert outline_columns("default", SLICES, judged, {"a"})[0]["dice"] == pytest.approx(0.3)
    assert outline_columns("default", SLICES, judged, set("abd"))[0]["dice"] == row["dice"]


@pytest.mark.parametrize("scale", [1, -800])
def test_a_control_gets_the_one_threshold_that_suits_it_best(tmp_path, scale):
    rng = np.random.default_rng(0)
    truth = {name: np.arange(400) < size for name, size in (("a", 40), ("b", 90), ("c", 20))}
    scores = {
        name: abs(scale) * (own + rng.normal(0, 0.5, 400)) + min(scale, 0) for name, own in truth.items()
    }
    arrays = {
        name: {
            "dark.overlap": overlaps_by_level(levels_of(scores[name]), own, np.ones(400)),
            "dark.top": [levels_of(scores[name]).max()],
        }
        for name, own in truth.items()
    }
    slices = pd.DataFrame(
        {"patient": [*truth], "series": [*truth], "slice_index": 0, "lesion_voxels": [40, 90, 20]}
    ).assign(boxed=False)
    best = max(
        np.mean(
            [
                2 * own[scores[name] >= cut].sum() / (own.sum() + (scores[name] >= cut).sum())
                for name, own in truth.items()
            ]
        )
        for cut in np.concatenate(list(scores.values()))
    )
    assert outline_columns("dark", slices, stores(tmp_path, arrays), ())[0]["dice"] == pytest.approx(
        best, abs=0.005
    )


def test_position_never_sees_the_patients_own_mask(tmp_path):
    def dice(folder, places):
        masks = {name: 5.0 * (np.arange(100) == place).reshape(10, 10) for name, place in places.items()}
        arrays = {
            name: {"places": [own, np.full((10, 10), 5)], "surrounded": [True]} for name, own in masks.items()
        }
        slices = pd.DataFrame({"patient": [*masks], "series": [*masks], "slice_index": 0, "lesion_voxels": 5})
        slices["boxed"] = False
        return outline_columns("position", slices, stores(folder, arrays), ())[0]["dice"]

    assert dice(tmp_path / "alike", {"a": 3, "b": 3, "c": 3}) == 1
    assert dice(tmp_path / "apart", {"a": 3, "b": 4, "c": 5}) == pytest.approx(
        2 / 101
    )  # outlining everything
