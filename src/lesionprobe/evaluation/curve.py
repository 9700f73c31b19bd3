"""A scorer's AUROC over all blocks, and statistics of that curve with their intervals."""

from collections.abc import Callable

import numpy as np

from lesionprobe.evaluation.study import Study
from lesionprobe.statistics.intervals import Estimate, bootstrap


class DepthCurve:
    def __init__(self, study: Study, scorer: str, region: str) -> None:
        self.blocks = study.blocks(scorer)
        self._means = [study.mean(scorer, block, region) for block in self.blocks]
        self._known: dict[bytes, np.ndarray] = {}
        self.sizes = self._means[0].sizes
        self.values = self(np.ones((1, len(self.sizes))))[0]
        self.defined = bool(np.isfinite(self.values).all())

    def __call__(self, weights: np.ndarray) -> np.ndarray:
        """AUROC (resamples, seeds, blocks) under patients' `weights` (resamples, patients)."""
        key = weights.tobytes()  # Every bootstrap of a cohort draws the same resamples.
        if key not in self._known:
            self._known[key] = np.array(
                [[one.weighted(weights) for one in mean.rankings] for mean in self._means]
            ).T
        return self._known[key]

    def estimate(self, summary: Callable[..., np.ndarray], *arguments: object) -> Estimate:
        """Of `summary(aurocs, *arguments)`, which maps (resamples, seeds, blocks) to (resamples,)."""
        return bootstrap(lambda weights: summary(self(weights), *arguments), self.sizes)


def peak(aurocs: np.ndarray) -> np.ndarray:
    return aurocs.mean(axis=1).max(axis=1)


def fall(aurocs: np.ndarray) -> np.ndarray:
    """From the best block before the last to the last. It is negative if the last is the best."""
    return -lead(aurocs, aurocs.shape[2] - 1)


def lead(aurocs: np.ndarray, index: int) -> np.ndarray:
    """How far the block at `index` is above the best of the others."""
    means = aurocs.mean(axis=1)
    return means[:, index] - np.delete(means, index, axis=1).max(axis=1, initial=0)


def spread(aurocs: np.ndarray) -> np.ndarray:
    return np.ptp(aurocs.mean(axis=1), axis=1)


def regrets(aurocs: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """(resamples, seeds): each seed's best AUROC less that at its `chosen` (seeds,) index."""
    return aurocs.max(axis=2) - aurocs[:, np.arange(len(chosen)), chosen]
