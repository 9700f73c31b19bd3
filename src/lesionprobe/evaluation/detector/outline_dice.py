"""Dice by patient, for the detector's outlines and for controls, which have no threshold of their own."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pandas as pd

from lesionprobe.imaging.masks import Mask
from lesionprobe.statistics.intervals import Estimate, mean_over_patients

LEVELS = 4096


def counted(outline: np.ndarray, mask: Mask) -> np.ndarray:
    """A bool outline (slices, rows, columns), less what the mask ignores."""
    outline = outline.copy() if mask.ignored_slices else outline
    for index in mask.ignored_slices:
        outline[index] &= ~mask.ignored(index)
    return outline


def overlap(outline: np.ndarray, truth: np.ndarray) -> list[int]:
    """The voxels in both, and those in the outline."""
    return [int(np.count_nonzero(outline & truth)), int(np.count_nonzero(outline))]


def dice_of(first: np.ndarray, second: np.ndarray) -> float | None:
    """Of two bool arrays, or None if both are empty.

    >>> dice_of(np.array([True, True, True]), np.array([True, False, False]))
    0.5
    """
    total = np.count_nonzero(first) + np.count_nonzero(second)
    return float(2 * np.count_nonzero(first & second) / total) if total else None


def evaluated_patients(
    slices: pd.DataFrame, labelled: Collection[str], refused: Collection[str] = ()
) -> pd.Series:
    """The lesion voxels of the patients who count: those with a lesion, less the `labelled` if others remain.

    A patient with a box does not count, since a box is no outline. If only the `refused` series remain,
    each labelled patient was scored by a head of the other folds.
    """
    slices = slices[~slices.patient.isin(slices.patient[slices.boxed])]
    sizes = slices.groupby("patient").lesion_voxels.sum().astype(float)
    scored = slices.patient[(slices.lesion_voxels > 0) & ~slices.series.isin(list(refused))]
    left_out = list(labelled) if set(scored) - set(labelled) else []
    return sizes[sizes > 0].drop(index=left_out, errors="ignore")


def without_choosers(slices: pd.DataFrame, chose: Collection[str]) -> pd.DataFrame:
    """Less the patients whose masks `chose` the features, unless nobody else has a lesion."""
    others = slices[~slices.patient.isin(list(chose))]
    return others.reset_index(drop=True) if (others.lesion_voxels > 0).any() else slices


def dice_by_patient(
    slices: pd.DataFrame, sizes: pd.Series, counts: Mapping[str, Sequence | np.ndarray]
) -> np.ndarray:
    """(patients, …) for the patients of `sizes`, from each series' `overlap` (2, …).

    A series that `counts` lacks was refused, and its lesions are misses.
    """
    patient_of = dict(zip(slices.series, slices.patient, strict=True))
    sums = np.zeros((len(sizes), *np.shape(next(iter(counts.values()), (0, 0)))))
    for series, own in counts.items():
        if patient_of.get(series) in sizes.index:
            sums[sizes.index.get_loc(patient_of[series])] += own
    return (2 * sums[:, 0].T / (sums[:, 1].T + sizes.to_numpy())).T


def mean_dice(dice: np.ndarray) -> Estimate:
    """Of one value for each patient."""
    return mean_over_patients(dice, np.arange(len(dice)), share=True)


def levels_of(scores: np.ndarray) -> np.ndarray:
    """A number below `LEVELS` that rises with the score, in steps of about 1% at any scale.

    >>> np.diff(levels_of(np.array([-300, -1, 0, 1e-3, 0.5, 0.51, 900])).astype(int)).min() > 0
    np.True_
    """
    bits = np.clip(scores, -6e4, 6e4).astype(np.float16).view(np.uint16)
    return np.where(bits >> 15, ~bits, bits | 0x8000) >> 4


def overlaps_by_level(levels: np.ndarray, lesion: np.ndarray, voxels: np.ndarray) -> np.ndarray:
    """(2, `LEVELS`): the `overlap` of the outline of all cells that reach each level.

    `lesion` and `voxels` have the shape of `levels`, and count what each cell holds.
    """
    counts = np.stack([np.bincount(levels.ravel(), own.ravel(), LEVELS) for own in (lesion, voxels)])
    return counts[:, ::-1].cumsum(axis=1)[:, ::-1]
