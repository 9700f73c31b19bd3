"""Latent cohorts in which it is known what the history can say about the future."""

import numpy as np

from lesionprobe.forecast.cohort import Cohort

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
