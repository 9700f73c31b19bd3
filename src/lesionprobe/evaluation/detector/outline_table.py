"""The columns of `detection.tsv` that judge outlines: Dice, and how often a lesion-free image gets one."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

from lesionprobe.evaluation.detector.outline_dice import (
    dice_by_patient,
    evaluated_patients,
    levels_of,
    mean_dice,
    overlaps_by_level,
)
from lesionprobe.files.storage import Store
from lesionprobe.scoring.scorer_names import DEFAULT, POSITION
from lesionprobe.statistics.intervals import mean_over_patients


def outline_columns(
    name: str, slices: pd.DataFrame, stores: Mapping[str, Store], labelled: Collection[str]
) -> tuple[dict[str, Any], pd.Series]:
    """Those of the detector or one control, and its Dice by patient.

    `stores` are those of `evaluate_series` for the accepted series. A control is cut at the threshold that
    gives it the best mean Dice on these very patients.
    """
    if name == POSITION:
        counts, tops = _by_position(slices, stores)
    else:
        own = {series: store for series, store in stores.items() if f"{name}.overlap" in store}
        counts, tops = (
            {series: store.load(f"{name}.{part}") for series, store in own.items()}
            for part in ("overlap", "top")
        )
    # The detector answers for the series that it refused, and a control only for those that have it.
    refused = ~slices.series.isin(list(stores)) & (name == DEFAULT)
    slices = slices[slices.series.isin(list(counts)) | refused]
    sizes = evaluated_patients(slices, labelled, set(slices.series) - set(counts))
    dice, level = dice_by_patient(slices, sizes, counts), 1
    if dice.ndim == 2:
        level = int(dice.sum(axis=0).argmax())
        dice = dice[:, level]
    slices = slices[slices.series.isin(list(counts))]
    marked = [
        tops[series][index] >= level for series, index in zip(slices.series, slices.slice_index, strict=True)
    ]
    slices = slices.assign(marked=np.array(marked, bool) & (name == DEFAULT or len(dice) > 0))
    series = slices.groupby("series").agg({"patient": "first", "lesion_voxels": "sum", "marked": "any"})
    columns: dict[str, Any] = mean_dice(dice).named("dice") | {"n_dice": len(dice)}
    for unit, rows in (("slices", slices), ("series", series)):
        clean = rows[rows.lesion_voxels == 0] if name == DEFAULT or len(dice) else rows[:0]
        share = mean_over_patients(clean.marked.to_numpy(float), clean.patient.to_numpy(), share=True)
        columns |= share.named(f"clean_{unit}_outlined") | {f"n_clean_{unit}": len(clean)}
    return columns, pd.Series(dice, sizes.index)


def _by_position(
    slices: pd.DataFrame, stores: Mapping[str, Store]
) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """The overlaps and each slice's top level, when every slice scores other patients' mean mask."""
    patient_of = dict(zip(slices.series, slices.patient, strict=True))
    places = {series: store.load("places") for series, store in stores.items() if "places" in store}
    masks: dict[str, np.ndarray] = {}
    for series, (lesion, _) in places.items():
        if lesion.any():
            masks[patient_of[series]] = masks.get(patient_of[series], 0) + lesion / lesion.max()
    if len(masks) < 2:
        return {}, {}
    masks = {patient: own / own.max() for patient, own in masks.items()}
    total, counts, tops = np.sum(list(masks.values()), axis=0), {}, {}
    for series, (lesion, voxels) in places.items():
        patient = patient_of[series]
        levels = levels_of((total - masks.get(patient, 0)) / (len(masks) - (patient in masks)))
        counts[series] = overlaps_by_level(levels, lesion, voxels)
        tops[series] = np.full(stores[series]["surrounded"].shape, levels[voxels > 0].max())
    return counts, tops
