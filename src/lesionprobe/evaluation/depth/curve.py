"""A scorer's AUROC over all blocks, and statistics of that curve with their intervals.

Wherever the data choose a block, the interval allows for that choice.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from lesionprobe.evaluation.depth.study import Study
from lesionprobe.scoring.scorer_names import bar_of
from lesionprobe.statistics.correlation import Order, rank_correlation
from lesionprobe.statistics.intervals import Estimate, bootstrap, leave_one_out
from lesionprobe.statistics.maxima import difference_of_highest, highest, largest_difference, unbeaten


class DepthCurve:
    """`values` (seeds, blocks) are the AUROCs. Statistics are of their mean over seeds, unless they say.

    `table` is that mean's jackknife table, (1 + patients, blocks).
    """

    def __init__(self, study: Study, scorer: str, region: str) -> None:
        self.blocks = study.blocks(scorer)
        self.means = [study.mean(scorer, block, region) for block in self.blocks]
        self._known: dict[bytes, np.ndarray] = {}
        self.sizes = self.means[0].sizes
        self._by_seed = self(leave_one_out(len(self.sizes)))
        self.table = self._by_seed.mean(axis=1)
        self.values = self._by_seed[0]
        self.defined = bool(np.isfinite(self.values).all())

    def __call__(self, weights: np.ndarray) -> np.ndarray:
        """AUROC (resamples, seeds, blocks) under patients' `weights` (resamples, patients)."""
        key = weights.tobytes()  # Every bootstrap of a cohort draws the same resamples.
        if key not in self._known:
            self._known[key] = np.array(
                [[one.weighted(weights) for one in mean.rankings] for mean in self.means]
            ).T
        return self._known[key]

    def best(self, without: int | None = None) -> int:
        """The index of the block with the highest mean AUROC."""
        others = self._others(without)
        return others[self.table[0, others].argmax()]

    def peak(self) -> Estimate:
        return highest(self.table, self.sizes)

    def lead(self, index: int) -> Estimate:
        """How far the block at `index` is above the best of the others."""
        return difference_of_highest(self.table[:, [index]], self.table[:, self._others(index)], self.sizes)

    def fall(self) -> Estimate:
        """The best block before the last, less the last. It is below 0 where the last is best."""
        return _negated(self.lead(len(self.blocks) - 1))

    def rise(self) -> Estimate:
        """The best block after the first, less the first."""
        return _negated(self.lead(0))

    @cached_property
    def contenders(self) -> list[int]:
        """The indices of the blocks that no other is shown to beat."""
        return np.flatnonzero(unbeaten(self.table, self.sizes)).tolist()

    def over(self, rivals: np.ndarray) -> Estimate:
        """The peak less the best of `rivals`, a jackknife table (1 + patients, rivals) of AUROCs."""
        return difference_of_highest(self.table, rivals, self.sizes)

    def range(self) -> Estimate:
        """The best block less the worst."""
        first, second = np.nonzero(~np.eye(len(self.blocks), dtype=bool) | (len(self.blocks) == 1))
        return _at_least_0(largest_difference(self.table[:, first], self.table[:, second], self.sizes))

    def largest_rise_after_peak(self) -> Estimate:
        """The largest step to the next block, from the peak on. NaN if the last block is the peak.

        The limits take in every block that may be the peak.
        """
        starts = [index for index in self.contenders if index < len(self.blocks) - 1]
        if self.best() not in starts:
            return Estimate(np.nan)
        own, latest, earliest = (
            largest_difference(self.table[:, start + 1 :], self.table[:, start:-1], self.sizes)
            for start in (self.best(), starts[-1], starts[0])
        )
        return Estimate(own.value, min(own.low, latest.low), max(own.high, earliest.high))

    def regret(self, chosen: np.ndarray) -> Estimate:
        """The mean over seeds of the best AUROC less that at the seed's `chosen` (seeds,) index."""
        return _mean_regret(self._by_seed, chosen, self.sizes)

    def above_worst(self, chosen: np.ndarray) -> Estimate:
        """The mean over seeds of the AUROC at the seed's `chosen` index less the worst."""
        return _mean_regret(1 - self._by_seed, chosen, self.sizes)

    def largest_regret(self, chosen: np.ndarray) -> Estimate:
        """The regret of the seed whose choice is worst."""
        seeds, blocks = np.array(
            [(seed, other) for seed, own in enumerate(chosen) for other in self._others(own)]
        ).T
        rivals, picked = self._by_seed[:, seeds, blocks], self._by_seed[:, seeds, chosen[seeds]]
        return _at_least_0(largest_difference(rivals, picked, self.sizes))

    def order(self) -> Order:
        return Order.estimated(self.table, self.sizes)

    def correlation(self, statistic: np.ndarray) -> Estimate:
        """The mean over seeds of Spearman's ρ with `statistic` (seeds, blocks), which is taken as exact."""
        by_seed = [
            rank_correlation(order, Order.exact(own))
            for order, own in zip(self._seed_orders, statistic, strict=True)
        ]
        return Estimate(*np.mean(by_seed, axis=0).tolist())

    def estimate(self, summary: Callable[..., np.ndarray], *arguments: object) -> Estimate:
        """A bootstrap of `summary(aurocs, *arguments)`, from (resamples, seeds, blocks) to (resamples,).

        It does not allow for a choice among blocks, as the other methods do.
        """
        return bootstrap(lambda weights: summary(self(weights), *arguments), self.sizes)

    @cached_property
    def _seed_orders(self) -> list[Order]:
        return [Order.estimated(table, self.sizes) for table in self._by_seed.swapaxes(0, 1)]

    def _others(self, index: int | None) -> list[int]:
        """A single block is compared with itself."""
        return [other for other in range(len(self.blocks)) if other != index] or [0]


def curve_shape(curve: DepthCurve) -> dict[str, Any]:
    """The cells of a table's row that describe `curve`. Without a lesion they are NaN or empty.

    They are `peak_block`, `peak_blocks` (those that cannot be told from the best, with spaces between), and
    with `_low` and `_high`: `peak`, `last`, `fall`, `rise` and `auroc_range`.
    """
    contenders = curve.contenders if curve.defined else []
    return {
        "peak_block": curve.blocks[curve.best()] if curve.defined else np.nan,
        "peak_blocks": " ".join(str(curve.blocks[index]) for index in contenders),
        **curve.peak().named("peak"),
        **curve.means[-1].estimate().named("last"),
        **curve.fall().named("fall"),
        **curve.rise().named("rise"),
        **curve.range().named("auroc_range"),
    }


def curve_summary(curve: DepthCurve, controls: Study, region: str) -> dict[str, Any]:
    """`curve_shape`, and the comparison of `curve`, which is of `region`, with the strongest control.

    That is `control`, among the scorers of `controls` that every judged patch has, and with `_low` and
    `_high`: `control_auroc` and `peak_minus_control`.
    """
    names = [
        name
        for name, block in controls.scores[0].maps
        if block == 0
        and not any(
            np.isnan(own.maps[name, 0][truth.judged(region)]).any() for _, truth, own in controls.runs()
        )
    ]
    weights = leave_one_out(len(curve.sizes))
    rivals = np.stack([controls.mean(name, 0, region)(weights) for name in names], axis=1)
    return curve_shape(curve) | {
        "control": names[rivals[0].argmax()] if curve.defined else bar_of(names),
        **highest(rivals, curve.sizes).named("control_auroc"),
        **curve.over(rivals).named("peak_minus_control"),
    }


def spread(aurocs: np.ndarray) -> np.ndarray:
    return np.ptp(aurocs.mean(axis=1), axis=1)


def regrets(aurocs: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """(resamples, seeds): each seed's best AUROC less that at its `chosen` (seeds,) index."""
    return aurocs.max(axis=2) - aurocs[:, np.arange(len(chosen)), chosen]


def _mean_regret(by_seed: np.ndarray, chosen: np.ndarray, sizes: np.ndarray) -> Estimate:
    """`by_seed` is a jackknife table (1 + patients, seeds, blocks).

    The regret is at least that against one block for all seeds, which gives the lower limit. The error of a
    mean is at most the mean of the errors, so the mean of the seeds' upper limits is an upper limit.
    """
    picked = by_seed[:, np.arange(len(chosen)), chosen]
    common = difference_of_highest(by_seed.mean(axis=1), picked.mean(axis=1)[:, None], sizes)
    own = [difference_of_highest(by_seed[:, seed], picked[:, [seed]], sizes) for seed in range(len(chosen))]
    value, _, high = np.mean(own, axis=0).tolist()
    return _at_least_0(Estimate(value, common.low, high))


def _negated(estimate: Estimate) -> Estimate:
    return Estimate(0 - estimate.value, 0 - estimate.high, 0 - estimate.low)


def _at_least_0(estimate: Estimate) -> Estimate:
    return Estimate(*np.maximum(estimate, 0).tolist())
