"""The baseline: the latest latent shrunk towards the cohort's future, plus a coarse reduced-rank map."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from lesionprobe.base.errors import InputError
from lesionprobe.base.jobs import log, progress
from lesionprobe.forecast.cohort import SIDE, Cohort

_COARSE = 3
_ALPHAS = np.linspace(0, 1, 21)


@cache
def _coarsening(depth: int) -> tuple[np.ndarray, np.ndarray]:
    """Three overlapping means of three tokens along each axis that has several, and interpolation back."""
    pool = np.array([np.abs(np.arange(SIDE) - centre) <= 1 for centre in (1, 3, 5)]).T / 3
    spread = np.array([np.interp(np.arange(SIDE), (1, 3, 5), row) for row in np.eye(_COARSE)])
    down, up = (
        np.kron(np.kron(one if depth > 1 else 1, one), one).astype(np.float32) for one in (pool, spread)
    )
    return down, up


@dataclass(frozen=True)
class BaselineSettings:
    components: int = 64
    ranks: Sequence[int] = (4, 8, 16, 32)
    penalties: Sequence[float] = (0.1, 1, 10)
    folds: int = 5


class LinearMap(NamedTuple):
    """inputs (…, features) ↦ (inputs − `origin`) @ `down` @ `up` + `offset`."""

    origin: np.ndarray
    down: np.ndarray
    up: np.ndarray
    offset: np.ndarray

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        return (inputs - self.origin) @ self.down @ self.up + self.offset


@dataclass(frozen=True)
class Baseline:
    """`mean` (channels, z, y, x) is the mean target of the patients that it was fitted on."""

    alpha: float
    mean: np.ndarray
    change: LinearMap

    def shrinkage(self, history: np.ndarray) -> np.ndarray:
        return self.alpha * history[1].astype(np.float32) + (1 - self.alpha) * self.mean

    def __call__(self, history: np.ndarray, support: np.ndarray, context: np.ndarray) -> np.ndarray:
        """One patient's forecast, float32 (channels, z, y, x). It is affine in each argument."""
        coarse = self.change(_features(history, support, context)).reshape(len(self.mean), -1)
        return self.shrinkage(history) + (coarse @ _coarsening(self.mean.shape[1])[1]).reshape(
            self.mean.shape
        )


def fit_baseline(train: Cohort, settings: BaselineSettings, seed: int) -> tuple[Baseline, np.ndarray]:
    """The baseline, and for each training patient the forecast of one fitted without their fold."""
    if (count := len(set(train.patients))) < 2 * settings.folds:
        raise InputError(
            f"The baseline needs at least {2 * settings.folds} training patients, and has {count}. Add "
            "patients, or lower forecast.baseline.folds or forecast.shares."
        )
    support = train.support
    inputs = np.stack(
        [_features(*patient) for patient in zip(train.history, support, train.context, strict=True)]
    )
    held_out = np.empty(train.target.shape, np.float32)
    for fitted, others in progress(
        _folds(train.owners, settings.folds, seed), "baseline folds", settings.folds
    ):
        baseline = _fit(train, fitted, inputs[fitted], settings, seed)
        for row in others:
            held_out[row] = baseline(train.history[row], support[row], train.context[row])
    return _fit(train, np.arange(len(train)), inputs, settings, seed), held_out


def _fit(
    train: Cohort, rows: np.ndarray, inputs: np.ndarray, settings: BaselineSettings, seed: int
) -> Baseline:
    mean = sum(train.target[row].astype(np.float64) for row in rows) / len(rows)
    alpha = _best_alpha(train, rows, np.asarray(mean))
    targets = np.stack(
        [
            _pool(train.target[row] - alpha * train.history[row, 1].astype(np.float32) - (1 - alpha) * mean)
            for row in rows
        ]
    )
    context = train.context.shape[1]
    errors = dict.fromkeys(product(settings.penalties, settings.ranks), 0.0)
    for fitted, tested in _folds(train.owners[rows], settings.folds, seed):
        regression = _Regression(inputs[fitted], targets[fitted], context, settings.components)
        for choice in errors:
            errors[choice] += float(
                np.square(regression.solve(*choice)(inputs[tested]) - targets[tested]).sum()
            )
    penalty, rank = min(errors, key=errors.__getitem__)
    log.info("%d courses: alpha %.2f, penalty %g, rank %d", len(rows), alpha, penalty, rank)
    return Baseline(
        alpha,
        np.asarray(mean, np.float32),
        _Regression(inputs, targets, context, settings.components).solve(penalty, rank),
    )


def _best_alpha(train: Cohort, rows: np.ndarray, mean: np.ndarray) -> float:
    """By squared error, with each patient left out of the mean that they are shrunk to."""
    square = cross = 0.0
    owners = train.owners[rows]
    for owner in np.unique(owners):
        own = rows[owners == owner]
        others = mean + (mean - train.target[own]).sum(axis=0) / (len(rows) - len(own))
        latest = (train.history[own, 1] - others).ravel()
        square += latest @ latest
        cross += latest @ (train.target[own] - others).ravel()
    return float(_ALPHAS[np.argmin(_ALPHAS**2 * square - 2 * _ALPHAS * cross)])


class _Regression:
    """Ridge regression between principal components. The last `context` inputs are too few to be reduced."""

    def __init__(self, inputs: np.ndarray, targets: np.ndarray, context: int, components: int) -> None:
        self._origin, self._offset = inputs.mean(axis=0), targets.mean(axis=0)
        standard, self._input_scale = _standardise(inputs)
        scores, self._input_axes = _principal(standard[:, :-context], components)
        # Components of mean variance 1, like the context, give the penalty its scale.
        self._size = scores.std() or 1
        self._inputs = np.hstack([scores / self._size, standard[:, -context:]]).astype(np.float64)
        standard, self._target_scale = _standardise(targets)
        self._targets, self._target_axes = _principal(standard, components)

    def solve(self, penalty: float, rank: int) -> LinearMap:
        x, count = self._inputs, self._input_axes.shape[1]
        weights = np.linalg.solve(x.T @ x + penalty * len(x) * np.eye(x.shape[1]), x.T @ self._targets)
        kept = np.linalg.svd(x @ weights, full_matrices=False)[2][:rank].astype(np.float32)
        weights = weights.astype(np.float32) @ kept.T
        down = (
            np.vstack([self._input_axes @ weights[:count] / self._size, weights[count:]])
            / self._input_scale[:, None]
        )
        return LinearMap(self._origin, down, kept @ self._target_axes.T * self._target_scale, self._offset)


def _standardise(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A column that hardly varies keeps its scale, so that rounding is not blown up to a feature."""
    scale = values.std(axis=0)
    scale[scale < 1e-4] = 1
    return (values - values.mean(axis=0)) / scale, scale


def _principal(values: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Scores (rows, count) and axes (columns, count), from the Gram matrix, since rows are few."""
    variances, vectors = np.linalg.eigh((values @ values.T).astype(np.float64))
    order = np.flatnonzero(variances > 1e-5 * variances[-1])[::-1][:most]
    lengths = np.sqrt(variances[order])
    return (vectors[:, order] * lengths).astype(np.float32), values.T @ (vectors[:, order] / lengths).astype(
        np.float32
    )


def _features(history: np.ndarray, support: np.ndarray, context: np.ndarray) -> np.ndarray:
    first, second = _pool(history[0]), _pool(history[1])
    return np.concatenate([first, second, second - first, _pool(support), context], dtype=np.float32)


def _pool(values: np.ndarray) -> np.ndarray:
    return (values.reshape(len(values), -1).astype(np.float32) @ _coarsening(values.shape[1])[0]).ravel()


def _folds(owners: np.ndarray, folds: int, seed: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The rows to fit and to test. All courses of a patient lie in one fold."""
    patients, patient_of = np.unique(owners, return_inverse=True)
    fold_of = np.random.default_rng(seed).permutation(len(patients))[patient_of] % folds
    for fold in range(folds):
        yield np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold)
