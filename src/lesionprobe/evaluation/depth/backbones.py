"""The backbones against each other, on the same patients."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from lesionprobe.evaluation.depth.curve import DepthCurve
from lesionprobe.evaluation.depth.study import Study
from lesionprobe.scoring.scorer_names import SUPERVISED
from lesionprobe.statistics.maxima import difference_of_highest

COLUMNS = ["scorer", "region", "backbone", "rival", "lead", "lead_low", "lead_high"]


def backbone_table(studies: Iterable[tuple[str, Study]]) -> pd.DataFrame:
    """A row for each backbone, under the first scorer and `supervised`, in the widest and narrowest region.

    `lead` is its best block's AUROC less the best of any other backbone, which is the `rival`. The interval
    is paired, and allows for both choices. A single backbone has no row.
    """
    tables: dict[tuple[str, str], dict[str, np.ndarray]] = {}
    sizes = {}
    for backbone, study in studies:
        for scorer in (name for name in (study.scorers[0], SUPERVISED) if study.blocks(name)):
            for region in dict.fromkeys(["all", study.regions[-1]]):
                if (curve := DepthCurve(study, scorer, region)).defined:
                    tables.setdefault((scorer, region), {})[backbone] = curve.table
                    sizes[scorer, region] = curve.sizes
    rows = []
    for case, own in tables.items():
        for backbone in own if len(own) > 1 else ():
            others = {name: table for name, table in own.items() if name != backbone}
            lead = difference_of_highest(own[backbone], np.hstack(list(others.values())), sizes[case])
            rows.append((*case, backbone, max(others, key=lambda name: others[name][0].max()), *lead))
    return pd.DataFrame(rows, columns=COLUMNS)
