"""AUROC by seed, and its mean over seeds."""

from typing import Any

import numpy as np
import pandas as pd

from lesionprobe.evaluation.patch_masks import POSITIVE
from lesionprobe.evaluation.study import SeedMean, Study
from lesionprobe.evaluation.truth import Truth
from lesionprobe.statistics.auroc import Ranking


def auroc_row(truth: Truth, ranking: Ranking, region: str) -> dict[str, Any]:
    """AUROC with both intervals, average precision and counts."""
    over_patients, delong = ranking.over_patients(), ranking.delong()
    return {
        "region": region,
        "grid": truth.grid,
        "auroc": over_patients.value,
        "ci_low": over_patients.low,
        "ci_high": over_patients.high,
        "delong_low": delong.low,
        "delong_high": delong.high,
        "average_precision": ranking.average_precision(),
        "n_positive": ranking.positives.sum(),
        "n_negative": ranking.negatives.sum(),
        "n_patients": np.count_nonzero(ranking.positives + ranking.negatives),
        "n_positive_outside": ((truth.labels == POSITIVE) & ~truth.regions[region]).sum(),
    }


def auroc_tables(study: Study) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A row per scorer, block, region and seed, and a row per scorer, block and region."""
    by_seed, means = [], []
    for scorer, block in study.entries():
        name = {"scorer": scorer, "block": block}
        for region in study.regions:
            rankings = []
            for seed, (truth, values) in zip(study.seeds, study.pairs(scorer, block), strict=True):
                rankings.append(truth.rank(values, region))
                by_seed.append({**name, "seed": seed, **auroc_row(truth, rankings[-1], region)})
            mean = SeedMean(rankings)
            means.append(
                {
                    **name,
                    "region": region,
                    "grid": study.truths[0].grid,
                    **mean.estimate().columns("auroc"),
                    "sd": pd.Series(mean.by_seed()).std(),
                    "n_seeds": len(rankings),
                }
            )
    return pd.DataFrame(by_seed), pd.DataFrame(means)
