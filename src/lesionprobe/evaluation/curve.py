"""A scorer's AUROC over all blocks, and statistics of that curve with their intervals."""

from collections.abc import Callable

import numpy as np

from lesionprobe.evaluation.study import Study
from lesionprobe.statistics.intervals import Estimate, bootstrap


class DepthCurve:
    def __init__(self, study: Study, scorer: str, region: str) -> None:
        self.blocks = study.blocks(scorer)
        self.means = [study.mean(scorer, block, region) for block in self.blocks]
        self._known: dict[bytes, np.ndarray] = {}
        self.sizes = self.means[0].sizes
        self.values = self(np.ones((1, len(self.sizes))))[0]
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
        others = [index for index in range(len(self.blocks)) if index != without] or [0]
        return others[self.values.mean(axis=0)[others].argmax()]

    def lead(self, index: int) -> Estimate:
        """How far the block at `index` is above the best of the others."""
        return self.means[index].minus(self.means[self.best(without=index)])

    def estimate(self, summary: Callable[..., np.ndarray], *arguments: object) -> Estimate:
        """Of `summary(aurocs, *arguments)`, which maps (resamples, seeds, blocks) to (resamples,)."""
        return bootstrap(lambda weights: summary(self(weights), *arguments), self.sizes)


def spread(aurocs: np.ndarray) -> np.ndarray:
    return np.ptp(aurocs.mean(axis=1), axis=1)


def regrets(aurocs: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """(resamples, seeds): each seed's best AUROC less that at its `chosen` (seeds,) index."""
    return aurocs.max(axis=2) - aurocs[:, np.arange(len(chosen)), chosen]
