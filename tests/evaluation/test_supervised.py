"""The ceiling and the control `position`, which learn from masks but never from the scored patient's."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from lesionprobe.evaluation.supervised import score_position, score_supervised
from lesionprobe.evaluation.truth import Truth
from lesionprobe.files.shards import Shards

NAMES = list("ABCDEFGH")
SLICES = pd.DataFrame(
    {"patient": np.repeat(NAMES, 6), "series": np.repeat(NAMES, 6), "slice_index": [*range(6)] * 8}
)
LABELS = (np.random.default_rng(0).random((48, 64)) < 0.1).astype(np.int8)
TRUTH = Truth(SLICES, LABELS, {"all": np.ones(LABELS.shape, bool)}, NAMES)


def tokens_of(width=10):
    """Block 1 has the lesion along one axis, two deviations out. Block 2 has lost it."""
    tokens = np.random.default_rng(1).normal(size=(2, 48, 64, width)).astype(np.float32)
    tokens[0, ..., 3] += 2 * LABELS
    return Shards.held(SLICES, {"tokens": tokens * np.linspace(0.5, 3, width, dtype=np.float32) + 5})


def test_the_ceiling_reaches_what_a_block_holds_and_does_not_learn_by_heart():
    (scores,) = score_supervised(tokens_of(), TRUTH, [SLICES])
    assert TRUTH.rank(scores.maps["supervised", 1]).over_patients().value == pytest.approx(0.921, abs=0.02)
    assert scores.maps["supervised", 1][LABELS == 1].mean() == pytest.approx(2, abs=0.2)
    # With this many axes, a probe that had seen its patients would reach 0.8.
    (wide,) = score_supervised(tokens_of(400), TRUTH, [SLICES])
    assert TRUTH.rank(wide.maps["supervised", 2]).over_patients().value == pytest.approx(0.5, abs=0.05)


def test_a_patients_own_mask_changes_none_of_their_scores():
    changed = replace(TRUTH, labels=np.where((SLICES.patient == "C").to_numpy()[:, None], 1 - LABELS, LABELS))
    own = (SLICES.patient == "C").to_numpy()
    for score in (lambda truth, draws: score_supervised(tokens_of(), truth, draws), score_position):
        before, after = (next(iter(score(truth, [SLICES])[0].maps.values())) for truth in (TRUTH, changed))
        np.testing.assert_array_equal(before[own], after[own])
        assert (before[~own] != after[~own]).any()


def test_position_counts_each_other_patient_once():
    slices = SLICES.iloc[[0, 1, 2, 6, 12]]  # A has two lesion slices and a clean one
    labels = np.array([[1, 0, 0, 0], [1, 1, 0, 0], [0, 0, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
    truth = Truth(slices, labels, {"all": np.ones(labels.shape, bool)}, NAMES[:3])
    (scores,) = score_position(truth, [SLICES.iloc[[0, 12, 18]]])
    expected = [[0, 0, 1 / 2, 1 / 2], [1 / 2, 1 / 4, 1 / 2, 0], [1 / 3, 1 / 6, 1 / 3, 1 / 3]]
    np.testing.assert_allclose(scores.maps["position", 0], expected, rtol=1e-6)


@pytest.mark.parametrize("outlined", [0, 6])
def test_without_other_patients_lesions_there_are_no_rows_and_a_note(outlined):
    truth = replace(TRUTH, labels=LABELS * (np.arange(48) < outlined)[:, None])
    for (scores,) in (score_supervised(tokens_of(), truth, [SLICES]), score_position(truth, [SLICES])):
        assert not scores.maps and "needs outlined lesions of other patients" in scores.notes[0]
