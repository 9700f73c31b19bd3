"""Dice against the number of outlined patients, which tells a user whether more outlining will pay."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from lesionprobe.base.jobs import progress
from lesionprobe.base.workers import workers
from lesionprobe.detection.outliner import Outliner
from lesionprobe.detection.readings import open_reading
from lesionprobe.evaluation.outline_dice import (
    dice_by_patient,
    judged_patients,
    lesion_voxels,
    mean_dice,
    overlap,
)
from lesionprobe.imaging.images import open_image
from lesionprobe.imaging.masks import open_mask
from lesionprobe.teaching.teacher import Teacher

SIZES = (1, 5, 20)
COLUMNS = ["labelled", "draw", "dice", "dice_low", "dice_high", "n", "everyone"]


class Trial(NamedTuple):
    """The `taught` patients, and who scores whom: `outliners` by the names in `fold_of`, or else by ""."""

    taught: list[str]
    outliners: dict[str, Outliner]
    fold_of: dict[str, int]

    @classmethod
    def of(cls, teacher: Teacher, taught: list[str], judged: pd.Series) -> "Trial":
        """With folds only if no patient of `judged` is left untaught."""
        if set(judged.index) - set(taught):
            return cls(taught, {"": teacher.fit(taught)}, {})
        return cls(taught, *teacher.cross_fit(taught))


def label_curve(
    teacher: Teacher, slices: pd.DataFrame, images: Mapping[str, Path], masks: Mapping[str, Path], draws: int
) -> pd.DataFrame:
    """The `COLUMNS`. Draw 0 takes the patients that `detect.labelled` would. A draw's sizes are nested."""
    slices = slices[slices.lesion_voxels.notna()]
    judged = judged_patients(slices[slices.series.isin(list(teacher.cohort.stores))], ())
    if judged.empty or not teacher.drawn.with_masks:
        return pd.DataFrame(columns=COLUMNS)
    plan = list(_plan(teacher, draws))
    with workers() as pool:  # The longest fits come last in the plan, and must start first.
        fitted = pool.map(lambda point: Trial.of(teacher, point[1], judged), plan[::-1])
        trials = list(progress(fitted, "fitting", len(plan)))[::-1]
    rows = []
    for (draw, taught, everyone), dice in zip(
        plan, trial_dice(teacher, trials, slices, images, masks), strict=True
    ):
        rows.append((len(taught), draw, *mean_dice(dice.to_numpy()), len(dice), everyone))
    return pd.DataFrame(rows, columns=COLUMNS)


def trial_dice(
    teacher: Teacher,
    trials: list[Trial],
    slices: pd.DataFrame,
    images: Mapping[str, Path],
    masks: Mapping[str, Path],
) -> list[pd.Series]:
    """For each trial, the Dice of each patient who counts. `slices` are the labelled ones."""
    refused = set(slices.series) - set(teacher.cohort.stores)
    sizes = [judged_patients(slices, trial.taught, refused) for trial in trials]
    counts: list[dict[str, list[int]]] = [{} for _ in trials]

    def judge(series: str, patient: str) -> None:
        if series not in teacher.cohort.stores or not any(patient in own.index for own in sizes):
            return
        image, reading = open_image(images[series]), open_reading(teacher.cohort.stores[series])
        truth = lesion_voxels(open_mask(masks[series], image))
        for trial, own, counted in zip(trials, sizes, counts, strict=True):
            if patient in own.index:
                found = reading.finished(trial.outliners[str(trial.fold_of.get(patient, ""))])
                counted[series] = overlap(found.outline(image), truth)

    patients = dict(zip(slices.series, slices.patient, strict=True))
    with workers() as pool:
        list(progress(pool.map(judge, patients, patients.values()), "judging", len(patients)))
    return [
        pd.Series(dice_by_patient(slices, own, counted), own.index)
        for own, counted in zip(sizes, counts, strict=True)
    ]


def _plan(teacher: Teacher, draws: int) -> Iterator[tuple[int, list[str], bool]]:
    """Each point's draw, its patients, and whether they are everyone."""
    yield 0, [], False
    for size in SIZES:
        for draw in range(draws if size < len(teacher.drawn.with_masks) else 0):
            yield draw, teacher.drawn.choose(size, teacher.settings.seed + draw), False
    yield 0, teacher.drawn.choose("all", 0), True
