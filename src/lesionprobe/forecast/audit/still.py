"""The reference of the contrast `change`: what a forecaster makes of a history in which nothing goes on.

A *still* history is one of the patient's two visits, with the cohort's mean change in place of their own. A
forecaster that only weighs the two visits, to keep a change or to average noise away, gives a mix of its two
still forecasts. The reference is the best such mix for this very patient, so only going beyond it can gain.
"""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize_scalar


def still_histories(history: np.ndarray, mean_history: np.ndarray) -> np.ndarray:
    """(2, 2, …) from two histories (2, …): one that keeps the first visit, and one that keeps the latest.

    >>> still_histories(np.array([10, 20]), np.array([3, 4])).tolist()
    [[10, 11], [19, 20]]
    """
    change = mean_history[1] - mean_history[0]
    return np.array([[history[0], history[0] + change], [history[1] - change, history[1]]])


def still_loss(
    first: np.ndarray, latest: np.ndarray, own: np.ndarray, loss: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """(regions,): the least `loss` of any mix of the `first` and the `latest` still forecast.

    The mix that is nearest to the patient's `own` forecast is tried too, so that a tie is exactly one.
    """
    way = latest - first
    nearest = np.vdot(own - first, way) / max(np.vdot(way, way), np.finfo(way.dtype).tiny)
    tried = {weight: loss(first + weight * way) for weight in (0.0, 1.0, float(np.clip(nearest, 0, 1)))}
    for region in np.flatnonzero(np.isfinite(tried[0.0])):
        minimize_scalar(
            lambda weight, at=region: tried.setdefault(weight, loss(first + weight * way))[at],
            bounds=(0, 1),
            options={"xatol": 0.01},
        )
    return np.min(list(tried.values()), axis=0)
