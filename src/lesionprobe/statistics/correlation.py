"""Rank correlations along the last axis, so that all resamples are done at once."""

import numpy as np
from scipy.stats import rankdata


def spearman(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """NaN where either is constant or holds a NaN."""
    ranks = [rankdata(values, axis=-1) - (values.shape[-1] + 1) / 2 for values in (first, second)]
    with np.errstate(invalid="ignore"):
        spread = np.sqrt(np.square(ranks[0]).sum(axis=-1) * np.square(ranks[1]).sum(axis=-1))
        return (ranks[0] * ranks[1]).sum(axis=-1) / spread


def partial_spearman(first: np.ndarray, second: np.ndarray, given: np.ndarray) -> np.ndarray:
    """What is left once `given` is accounted for. NaN where either just follows `given`."""
    of_first, of_second = spearman(first, given), spearman(second, given)
    left = (1 - of_first**2) * (1 - of_second**2)
    partial = (spearman(first, second) - of_first * of_second) / np.sqrt(np.where(left > 1e-12, left, np.nan))
    return np.clip(partial, -1, 1)
