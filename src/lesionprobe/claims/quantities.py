"""The depth study's results under the names that claims refer to.

All are over all patches, as in the papers.
"""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from lesionprobe.evaluation.curve import DepthCurve
from lesionprobe.evaluation.dice import dice_by_size
from lesionprobe.evaluation.study import SeedMean, Study
from lesionprobe.statistics.intervals import Estimate, jackknife

Findings = Iterator[tuple[str, Estimate]]


def findings_table(findings: Findings) -> pd.DataFrame:
    return pd.DataFrame([{"quantity": name, **estimate.columns("measured")} for name, estimate in findings])


def control_findings(controls: Study) -> Findings:
    random = controls.mean("random", 0, "all")
    yield "auroc_random", random.estimate()
    yield "dice_random", dice_by_size(controls.pairs("random", 0), "all")["any"][0]
    positives = random.sizes
    patches = positives + np.mean([ranking.negatives for ranking in random.rankings], axis=0)
    with np.errstate(invalid="ignore"):
        share = jackknife(lambda weights: (weights @ positives) / (weights @ patches), positives, share=True)
    yield f"prevalence_percent_grid_{controls.truths[0].grid}", Estimate(*(100 * part for part in share))


def backbone_findings(study: Study, tables: Mapping[str, pd.DataFrame]) -> Findings:
    """`tables` holds the backbone's `selectors`, `cross_objective` and `mechanism`."""
    if "knn" in study.scorers:  # The papers' curves are of that scorer.
        yield from _depth(study)
    yield from _gate(study)
    for row in tables["selectors"].query("scorer == 'knn' & region == 'all'").to_dict("records"):
        yield f"{row['selector']}_regret", Estimate.read(row, "regret")
        for name in ("regret_max", "above_worst", "rho"):
            yield f"{row['selector']}_{name}", Estimate.read(row, name)
    if study.scorers[0] == "knn":
        coupling = tables["cross_objective"].query("region == 'all'").to_dict("records")
        for name in ("peak", "last", "fall", "auroc_range"):
            yield name, Estimate.read(coupling[0], name)
        for row in coupling:
            yield f"rho_{row['measure']}", Estimate.read(row, "rho")
    lowest = tables["mechanism"].nsmallest(1, "position_accuracy").to_dict("records")[0]
    yield "lowest_position_accuracy", Estimate.read(lowest, "position_accuracy")


def _depth(study: Study) -> Findings:
    curve = DepthCurve(study, "knn", "all")
    for index, block in enumerate(curve.blocks):
        yield f"auroc_block_{block}", curve.means[index].estimate()
        yield f"lead_block_{block}", curve.lead(index)
    yield "auroc_mean", SeedMean([ranking for mean in curve.means for ranking in mean.rankings]).estimate()
    best = curve.best()
    if best < len(curve.blocks) - 1:
        yield (
            "largest_rise_after_peak",
            curve.estimate(lambda aurocs: np.diff(aurocs.mean(axis=1)[:, best:]).max(axis=1)),
        )
    if len(study.seeds) > 1:
        yield "seed_sd_peak", curve.estimate(_seed_deviation, best)
        yield "seed_sd_last", curve.estimate(_seed_deviation, -1)
        yield (
            "seed_sd_growth",
            curve.estimate(lambda aurocs: _seed_deviation(aurocs, -1) - _seed_deviation(aurocs, best)),
        )


def _seed_deviation(aurocs: np.ndarray, index: int) -> np.ndarray:
    return aurocs[:, :, index].std(axis=1, ddof=1)


def _gate(study: Study) -> Findings:
    last = study.blocks()[-1]
    attention = study.mean("attention", last, "all") if study.blocks("attention") else None
    if attention:
        yield "gate_attention", attention.estimate()
    for scorer in study.scorers:
        mean = study.mean(scorer, last, "all")
        yield f"gate_{scorer}", mean.estimate()
        if attention:
            yield f"gate_{scorer}_minus_attention", mean.minus(attention)
        for size, (estimate, _) in dice_by_size(study.pairs(scorer, last), "all").items():
            yield f"gate_{scorer}_dice_{size}", estimate
