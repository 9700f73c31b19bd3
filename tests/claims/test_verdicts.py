import numpy as np
import pandas as pd
import pytest

from lesionprobe.base.cohort_label import cohort_label
from lesionprobe.claims.verdicts import claims_table, judge
from lesionprobe.statistics.intervals import Estimate


@pytest.mark.parametrize(
    ("rule", "paper", "low", "high", "expected"),
    [
        ("value", 0.8, 0.76, 0.84, "supported"),
        ("value", 0.8, 0.74, 0.84, "unresolved"),
        ("value", 0.8, 0.81, 0.90, "unresolved"),
        ("value", 0.8, 0.86, 0.90, "contradicted"),
        ("value", 0.8, 0.60, 0.74, "contradicted"),
        ("value", 0.8, np.nan, np.nan, "unresolved"),
        ("correlation", -0.9, -1.0, -0.76, "supported"),
        ("regret", 0.006, 0.03, 0.04, "contradicted"),
        ("above", 0, 0.01, 0.5, "supported"),
        ("above", 0, -0.5, -0.01, "contradicted"),
        ("below", 0, -0.5, -0.01, "supported"),
        ("below", 0, -0.5, 0.01, "unresolved"),
        ("above", 0.3, 0.1, 0.2, "supported"),
        ("around", 0.3, -0.1, 0.2, "supported"),
        ("around", 0.3, 0.1, 0.2, "contradicted"),
        ("around", 0.3, np.nan, np.nan, "unresolved"),
    ],
)
def test_the_rule(rule, paper, low, high, expected):
    assert judge(rule, paper, Estimate(paper, low, high)) == expected


@pytest.mark.parametrize(
    ("patients", "judged"),
    [
        (["LIDC-IDRI-0001"], ["dinov2-base: peak knn AUROC"]),
        (["SYNTHETIC-001"], []),
        (["007"], []),
        (["LIDC-IDRI-0001", "007"], []),
    ],
)
def test_only_that_backbone_on_that_collection_gives_a_verdict(patients, judged):
    finding = {
        "study": "depth",
        "split": "crossfit",
        "quantity": "peak",
        "measured": 0.5,
        "ci_low": 0.49,
        "ci_high": 0.51,
    }
    findings = pd.DataFrame(
        {**finding, "backbone": ["dinov2-base", "dinov2-small"], "cohort": cohort_label(patients)}
    )
    claims = claims_table(findings, ["depth"])
    assert claims[claims.verdict != "not run"].claim.tolist() == judged
    assert claims.measured.notna().sum() == len(judged)
