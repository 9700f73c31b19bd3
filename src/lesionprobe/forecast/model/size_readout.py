"""The size of the lesion in a latent, so that a forecast can be set beside plain forecasts of its size."""

import numpy as np

from lesionprobe.forecast.cohort import REGIONS, Cohort

_PENALTY = 0.1
_CORE, _BED = REGIONS.index("core"), REGIONS.index("bed")


class SizeReadout:
    """A ridge regression from a token to its share of lesion, fitted on training patients' first visits."""

    def __init__(self, train: Cohort) -> None:
        near = train.regions[:, _BED] > 0
        tokens, shares = (
            np.moveaxis(train.history[:, 0], 1, -1)[near].astype(float),
            train.regions[:, _CORE][near],
        )
        self._mean, self._usual = tokens.mean(axis=0), shares.mean()
        centred = tokens - self._mean
        spread = centred.T @ centred / len(tokens)
        ridge = _PENALTY * (spread.diagonal().mean() + 1e-9) * np.eye(len(spread))
        self._weights = np.linalg.solve(spread + ridge, centred.T @ shares / len(tokens))

    def growth(self, latest: np.ndarray, forecast: np.ndarray, regions: np.ndarray) -> float:
        """By what factor the lesion in the bed is larger in the `forecast`. Both are (channels, z, y, x)."""
        before, after = (
            ((np.moveaxis(one, 0, -1) - self._mean) @ self._weights + self._usual)
            .clip(0, 1)[regions[_BED] > 0]
            .sum()
            for one in (latest, forecast)
        )
        return float((after + 1e-3) / (before + 1e-3))
