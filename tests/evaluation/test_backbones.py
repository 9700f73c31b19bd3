"""Backbones against each other, on scores whose order is known."""

from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from lesionprobe.evaluation.depth.backbones import backbone_table
from lesionprobe.evaluation.depth.study import SeedMean
from lesionprobe.statistics.auroc import Ranking

RNG = np.random.default_rng(0)
PATIENTS, LESION = np.repeat(np.arange(30), 200), np.tile(np.arange(200) < 20, 30)
# Patients differ far more than backbones do, so only a paired comparison tells those apart.
SHARED = RNG.normal(size=len(LESION)) + LESION * RNG.uniform(0, 3, 30)[PATIENTS]


def study(*gains):
    def mean(scorer, block, region):
        return SeedMean([Ranking(SHARED + gains[block - 1] * LESION, LESION, PATIENTS, 30)])

    return SimpleNamespace(
        scorers=["knn"], regions=["all"], mean=mean, blocks=lambda name: [1, 2] * (name == "knn")
    )


def test_a_small_but_steady_lead_is_found_on_the_same_patients():
    table = backbone_table([("a", study(0, 0.2)), ("b", study(0, -1)), ("c", study(-1, -1))]).set_index(
        "backbone"
    )
    lead = roc_auc_score(LESION, SHARED + 0.2 * LESION) - roc_auc_score(LESION, SHARED)
    assert table.rival.to_dict() == {"a": "b", "b": "a", "c": "a"}
    assert table.lead[["a", "b"]].tolist() == pytest.approx([lead, -lead])
    assert table.lead_low["a"] > 0 > table.lead_high["b"] and backbone_table([("a", study(0, 1))]).empty
