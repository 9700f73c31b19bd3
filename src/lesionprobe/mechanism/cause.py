"""What each intervention did to the AUROC."""

import numpy as np
import pandas as pd

from lesionprobe.base.jobs import progress
from lesionprobe.evaluation.truth import Truth
from lesionprobe.scoring.scores import Scores
from lesionprobe.statistics.intervals import Estimate


def cause_table(truth: Truth, scores: Scores, removals: pd.DataFrame) -> pd.DataFrame:
    """A row per removal and region. `change` is from no removal, and `flip_minus_this` judges a control."""
    rows = []
    for region in truth.regions:
        rankings = {name: truth.rank(values, region) for (name, _), values in scores.maps.items()}
        for removal in progress(removals.to_dict("records"), "judging edits"):
            ranking = rankings[f"{removal['removed']}@{removal['components']}"]
            is_control = removal["removed"] in ("leading", "random")
            versus = (
                rankings[f"flip@{removal['components']}"].minus(ranking) if is_control else Estimate(np.nan)
            )
            rows.append(
                {
                    **removal,
                    "region": region,
                    **ranking.over_patients().columns("auroc"),
                    **ranking.minus(rankings["none@0"]).named("change"),
                    **versus.named("flip_minus_this"),
                }
            )
    return pd.DataFrame(rows)
