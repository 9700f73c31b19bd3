"""Dice against the number of outlined patients, which tells a user whether more outlining will pay.

The patients are divided into folds. Each fold is judged by a head whose outlines were drawn from the other
folds, so every point is the mean over the same patients, and two points can be compared patient by patient.
"""

from collections.abc import Collection, Iterator
from itertools import groupby, product
from typing import NamedTuple

import numpy as np
import pandas as pd

from lesionprobe.base.hashing import shuffled
from lesionprobe.base.jobs import progress
from lesionprobe.base.workers import workers
from lesionprobe.detection.features import open_features
from lesionprobe.detection.head.segmentation_head import Head
from lesionprobe.detection.refiner.windows import Squares
from lesionprobe.evaluation.detector.outline_dice import counted, evaluated_patients, mean_dice, overlap
from lesionprobe.imaging.images import open_image
from lesionprobe.imaging.masks import open_mask
from lesionprobe.scoring.sampling import assign_folds
from lesionprobe.statistics.intervals import Estimate, mean_over_patients
from lesionprobe.supervision.trainer import Trainer

SIZES = (1, 5, 20)
COLUMNS = [
    "labelled",
    "draw",
    "dice",
    "dice_low",
    "dice_high",
    "gain",
    "gain_low",
    "gain_high",
    "n",
    "everyone",
]
_MOST_PATIENTS = 120


class Trial(NamedTuple):
    """A head's `labelled` patients, and those whom it is judged on. `point` is a size, or None for all."""

    point: int | None
    draw: int
    labelled: list[str]
    evaluated: list[str]


def label_curve(
    trainer: Trainer,
    slices: pd.DataFrame,
    draws: int,
    left_out: Collection[str] = (),
) -> pd.DataFrame:
    """The `COLUMNS`, with a row for each point and draw. The patients who are `left_out` only teach.

    `gain` is that of a point over the one before, with each patient's mean over the draws of both.
    """
    slices = slices[slices.lesion_voxels.notna()]
    accepted = set(trainer.pool.patients.values())
    sizes = evaluated_patients(slices[slices.patient.isin(accepted)], left_out)
    evaluated = shuffled(sizes.index, "curve")[:_MOST_PATIENTS]
    if not (trials := list(_trials(trainer, evaluated, draws)) if evaluated else []):
        return pd.DataFrame(columns=COLUMNS)
    with workers() as pool:  # The longest fits come last, and must start first.
        fitted = pool.map(lambda trial: trainer.fit(trial.labelled), trials[::-1])
        heads = list(progress(fitted, "fitting", len(trials)))[::-1]
    dice, rows, before = _dice(trainer, trials, heads, slices), [], None
    for point, group in groupby(zip(trials, dice, strict=True), lambda pair: pair[0].point):
        tried = list(group)
        count = round(np.mean([len(trial.labelled) for trial, _ in tried]))
        by_draw = [
            pd.concat([own for _, own in folds])[evaluated].to_numpy()
            for _, folds in groupby(tried, lambda pair: pair[0].draw)
        ]
        means = np.mean(by_draw, axis=0)
        gain = (
            Estimate(np.nan) if before is None else mean_over_patients(means - before, np.arange(len(means)))
        )
        rows += [
            (count, draw, *mean_dice(own), *gain, len(own), point is None) for draw, own in enumerate(by_draw)
        ]
        before = means
    return pd.DataFrame(rows, columns=COLUMNS)


def _dice(
    trainer: Trainer,
    trials: list[Trial],
    heads: list[Head],
    slices: pd.DataFrame,
) -> list[pd.Series]:
    """For each trial's head, the Dice of each of its evaluated patients. A refused series is a miss."""
    sizes = slices.groupby("patient").lesion_voxels.sum()

    def count(patient: str) -> dict[int, float]:
        sums = {number: np.zeros(2) for number, trial in enumerate(trials) if patient in trial.evaluated}
        for series in set(slices.series[slices.patient == patient]) & trainer.pool.stores.keys():
            image, features = open_image(trainer.images[series]), open_features(trainer.pool.stores[series])
            truth = (mask := open_mask(trainer.masks[series], image)).lesion_voxels()
            squares = Squares(image, trainer.model.scaling.limits(image))
            for number in sums:
                outline = trainer.model.predict(image, features, 0, heads[number], squares).outline
                sums[number] += overlap(counted(outline, mask), truth)
        return {number: 2 * both / (size + sizes[patient]) for number, (both, size) in sums.items()}

    patients = sorted({patient for trial in trials for patient in trial.evaluated})
    with workers() as pool:
        dice = dict(
            zip(patients, progress(pool.map(count, patients), "evaluating", len(patients)), strict=True)
        )
    return [
        pd.Series({one: dice[one][number] for one in trial.evaluated}) for number, trial in enumerate(trials)
    ]


def _trials(trainer: Trainer, evaluated: list[str], draws: int) -> Iterator[Trial]:
    """A draw's sizes are nested. There is no point for no labels unless the detector has a probe.

    There is none at all where labels teach 3D networks, since each trial would take a whole fit.
    """
    if trainer.model.networks:
        return
    known, fold_of = trainer.labels.known, assign_folds(evaluated, trainer.detect["folds"])
    folds = [[one for one in evaluated if fold_of[one] == fold] for fold in sorted(set(fold_of.values()))]
    if trainer.model.probe:
        yield Trial(0, 0, [], evaluated)
    # Each draw starts with a lesion, as a user would.
    ill, drawn = known.having("ill"), known.having("drawn")
    if not all(ill - set(fold) for fold in folds):
        return
    for size in (size for size in SIZES if size < min(len(drawn - set(fold)) for fold in folds)):
        for draw, (number, fold) in product(range(draws), enumerate(folds)):
            order = shuffled(drawn - set(fold), f"labelled{trainer.detect['seed'] + draw}/{number}")
            order.insert(0, order.pop(next(place for place, one in enumerate(order) if one in ill)))
            yield Trial(size, draw, sorted(order[:size]), fold)
    for fold in folds:
        yield Trial(None, 0, sorted(known.having("patient") - set(fold)), fold)
