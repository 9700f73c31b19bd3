"""The cross-objective table: how AUROC moves over blocks, and with which measure."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from lesionprobe.evaluation.curve import DepthCurve, spread
from lesionprobe.evaluation.study import Study
from lesionprobe.scoring.scorer_names import PIXELS, bar_of
from lesionprobe.statistics.correlation import partial_spearman, spearman
from lesionprobe.statistics.intervals import bootstrap

MEASURES = ("flip_invariance", "flip_invariance_centred", "position_accuracy", "globalization")


def coupling_table(study: Study, controls: Study, by_slice: pd.DataFrame, objective: str) -> pd.DataFrame:
    """A row per region and measure, for the first scorer. `by_slice` is the table of `probe_slices`."""
    rows = []
    for region in study.regions:
        curve = DepthCurve(study, study.scorers[0], region)
        best, last = curve.best(), len(curve.blocks) - 1
        shape = {
            "peak_block": curve.blocks[best] if curve.defined else np.nan,
            **curve.means[best].estimate().named("peak"),
            **curve.means[last].estimate().named("last"),
            **curve.means[curve.best(without=last)].minus(curve.means[last]).named("fall"),
            **curve.estimate(spread).named("auroc_range"),
            **_control(controls, curve, region),
        }
        for measure in MEASURES:
            name = {"objective": objective, "scorer": study.scorers[0], "region": region, "measure": measure}
            rows.append(name | shape | _correlations(curve, _resampled(by_slice, measure, study.patients)))
    return pd.DataFrame(rows)


def _control(controls: Study, curve: DepthCurve, region: str) -> dict[str, Any]:
    """The bar to beat: the anatomy's first control if every judged patch has it, else raw pixels."""
    scorer = bar_of(name for name, _ in controls.scores[0].maps)
    if any(np.isnan(own.maps[scorer, 0][truth.judged(region)]).any() for _, truth, own in controls.runs()):
        scorer = PIXELS
    control = controls.mean(scorer, 0, region)
    ahead = curve.means[curve.best()].minus(control)
    return {
        "control": scorer,
        **control.estimate().named("control_auroc"),
        **ahead.named("peak_minus_control"),
    }


def _resampled(
    by_slice: pd.DataFrame, measure: str, patients: list[str]
) -> Callable[[np.ndarray], np.ndarray]:
    """From weights of `patients` to a measure's curve (resamples, blocks). Other patients keep weight 1."""
    groups = by_slice.groupby(["patient", "block"])[measure]
    sums, counts = groups.sum().unstack(), groups.count().unstack()
    places = pd.Index(patients).get_indexer(sums.index)

    def curve(weights: np.ndarray) -> np.ndarray:
        own = np.where(places >= 0, weights[:, places], 1)
        with np.errstate(invalid="ignore"):
            return (own @ sums.to_numpy()) / (own @ counts.to_numpy())

    return curve


def _correlations(curve: DepthCurve, measure: Callable[[np.ndarray], np.ndarray]) -> dict[str, float]:
    def curves(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return curve(weights).mean(axis=1), measure(weights)

    plain = bootstrap(lambda weights: spearman(*curves(weights)), curve.sizes)
    partial = bootstrap(
        lambda weights: partial_spearman(*curves(weights), np.array(curve.blocks)), curve.sizes
    )
    return plain.columns("rho") | partial.named("partial_rho")
