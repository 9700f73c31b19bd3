"""Latent cohorts in which it is known what the history can say about the future."""

import numpy as np

from lesionprobe.forecast.audit.contrasts import summarise
from lesionprobe.forecast.audit.donors import draw_donors
from lesionprobe.forecast.audit.still import still_histories, still_loss
from lesionprobe.forecast.cohort import Cohort
from lesionprobe.forecast.folds import folds_of

CHANNELS = 8


def latent_cohort(count, seed, personal=True, persistence=1):
    """Anatomy persists, in the share `persistence`.

    In the core, a response shows at the second visit and decides the last.

    Unless `personal`, the last visit's core is drawn afresh, so no history can help there.
    """
    rng = np.random.default_rng(seed)
    core, bed = np.zeros((2, count, 7, 7, 7), np.float32)
    for patient, (z, y, x) in enumerate(rng.integers(1, 4, (count, 3))):
        core[patient, z : z + 3, y : y + 3, x : x + 3] = rng.uniform(0.6, 1)
        bed[patient, z - 1 : z + 4, y - 1 : y + 4, x - 1 : x + 4] = 1
    early, late = np.random.default_rng(0).normal(size=(2, CHANNELS, 1, 1, 1))
    response, other = rng.normal(size=(2, count, 1, 1, 1, 1))
    anatomy, noise = (
        rng.normal(size=(count, CHANNELS, 7, 7, 7)),
        rng.normal(0, 0.2, (3, count, CHANNELS, 7, 7, 7)),
    )
    inside = core[:, None] > 0
    first, second = (
        np.where(inside, 0, anatomy) + noise[0],
        np.where(inside, response * early, anatomy) + noise[1],
    )
    last = np.where(inside, (response if personal else other) * late, persistence * anatomy) + noise[2]
    regions = np.stack([core, bed, bed - core, 1 - bed, np.ones_like(bed)], axis=1)
    context = rng.uniform((60, 20), (200, 80), (count, 2)).astype(np.float32)
    names = np.array([f"P{seed}-{number}" for number in range(count)])
    return Cohort(
        names, np.stack([first, second], axis=1).astype(np.float16), last.astype(np.float16), regions, context
    )


def changing_cohort(count, seed, noise, change, goes_on):
    """Latents of pictures. Each patient has an anatomy and, in the core, a first change of that size.

    The change persists, and the share `goes_on` of it is added again. Every visit has fresh noise.
    """
    rng, shape = np.random.default_rng(seed), (count, CHANNELS, 1, 7, 7)
    core = np.zeros((count, 1, 7, 7), np.float32)
    core[:, :, 1:6, 1:6] = 1
    anatomy, step = rng.normal(size=shape), change * rng.normal(size=shape) * core[:, None]
    visits = np.stack([anatomy + share * step for share in (0, 1, 1 + goes_on)], axis=1)
    visits = (visits + rng.normal(0, noise, visits.shape) + 0.1 * np.arange(3).reshape(3, 1, 1, 1, 1)).astype(
        np.float16
    )
    regions = np.stack([core, np.ones_like(core), 1 - core, 0 * core, np.ones_like(core)], axis=1)
    context = rng.uniform((60, 20), (200, 80), (count, 2)).astype(np.float32)
    return Cohort(
        np.array([f"P{number}" for number in range(count)]), visits[:, :2], visits[:, 2], regions, context
    )


def linear_audit(cohort, folds=5):
    """The contrasts in the core of a least-squares weighing of the two visits, fitted without each fold."""
    fold_of, inside = folds_of(cohort, folds, 0), cohort.regions[0, 0] > 0
    history, target = cohort.history[..., inside].astype(float), cohort.target[..., inside].astype(float)
    losses = {name: np.empty((len(cohort), 1)) for name in ("M", "still")}
    for fold in range(folds):
        past, future = history[fold_of != fold], target[fold_of != fold]
        terms = np.column_stack([past[:, 0].ravel(), past[:, 1].ravel(), np.ones(future.size)])
        *weights, offset = np.linalg.solve(terms.T @ terms, terms.T @ future.ravel())
        for row in np.flatnonzero(fold_of == fold):
            histories = (history[row], *still_histories(history[row], past.mean(axis=0)))
            own, first, latest = (np.tensordot(weights, one, 1) + offset for one in histories)

            def loss(forecast, truth=target[row]):
                return np.abs(forecast - truth).mean()[None]

            losses["M"][row], losses["still"][row] = loss(own), still_loss(first, latest, own, loss)
    donors = draw_donors(len(cohort), 1, 0, fold_of.tolist())
    return summarise(losses, donors, cohort.patients, ["core"], folds=fold_of).contrasts
