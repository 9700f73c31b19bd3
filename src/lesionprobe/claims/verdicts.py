"""Judge each claim in `papers.tsv`. Nothing else in the package reads the papers' values."""

from collections.abc import Collection
from pathlib import Path

import numpy as np
import pandas as pd

from lesionprobe.base.cohort_label import SYNTHETIC
from lesionprobe.files.tables import read_table
from lesionprobe.statistics.intervals import Estimate

PAPERS = Path(__file__).with_name("papers.tsv")

# How far from a paper's value still counts as that value.
BANDS = {"value": 0.05, "correlation": 0.15, "regret": 0.02}
_COLUMNS = (
    *("claim", "source", "backbone", "rule", "paper_value", "measured", "ci_low", "ci_high"),
    *("verdict", "cohort", "split", "reason"),
)


def judge(rule: str, paper_value: float, ours: Estimate) -> str:
    """`rule` is one of `BANDS`, or says where the interval lies: `above`, `below` or `around` 0."""
    _, low, high = ours
    if rule in BANDS:
        least, most = paper_value - BANDS[rule], paper_value + BANDS[rule]
        holds, fails = least <= low and high <= most, high < least or low > most
    else:
        sides = {"above": low > 0, "below": high < 0, "around": low <= 0 <= high}
        holds = sides.pop(rule)
        fails = sides.get("above", False) or sides.get("below", False)
    return "supported" if holds else "contradicted" if fails else "unresolved"


def claims_table(findings: pd.DataFrame, studies: Collection[str]) -> pd.DataFrame:
    """A row per claim of `studies`. `findings` has study, backbone, quantity, cohort and an estimate.

    Where several rows measure one quantity, as two splits do, the first counts.
    """
    rows = []
    for claim in read_table(PAPERS).query("study in @studies").itertuples():
        study = findings[findings.study == claim.study]
        cohort = study.cohort.iloc[0]
        own = study[study.backbone == claim.backbone]
        found = own[(own.quantity == claim.quantity) & own.measured.notna()].to_dict("records")
        if cohort.startswith(SYNTHETIC):
            why_not = "synthetic data says nothing about a paper"
        elif not cohort.startswith(f"{claim.collection},"):
            why_not = f"the claim is about {claim.collection}"
        elif own.empty:
            why_not = f"{claim.backbone} was not run"
        else:
            why_not = "" if found else "this run does not measure it"
        ours = Estimate(np.nan) if why_not else Estimate.read(found[0], "measured")
        rows.append(
            {
                "claim": claim.claim if claim.backbone == "none" else f"{claim.backbone}: {claim.claim}",
                "source": claim.source,
                "backbone": claim.backbone,
                "rule": claim.rule,
                "paper_value": claim.paper_value,
                **ours.columns("measured"),
                "verdict": "not run" if why_not else judge(claim.rule, claim.paper_value, ours),
                "cohort": cohort,
                "split": "" if why_not else found[0]["split"],
                "reason": why_not,
            }
        )
    return pd.DataFrame(rows, columns=_COLUMNS)
