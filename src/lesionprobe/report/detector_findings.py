"""What the detector found, beside its controls."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from lesionprobe.files.markdown import number
from lesionprobe.report.phrases import (
    NO_LESION,
    Tables,
    against_control,
    counted,
    estimate,
    listed,
    only_pictures,
    within,
)
from lesionprobe.scoring.scorer_names import DEFAULT, plain_name


def detector_sentences(tables: Tables) -> Iterator[str]:
    pictures = only_pictures(tables.get("series"))
    rows = tables["detection"].query("region == 'all'").set_index("detector")
    own, controls = rows.loc[DEFAULT], rows.drop(DEFAULT)
    yield from _outlines(own, controls, "picture" if pictures else "slice")
    if len(curve := tables.get("label_curve", pd.DataFrame())):
        means = curve.groupby("labelled").dice.mean()
        points = listed(f"{number(dice)} with {count}" for count, dice in means.items())
        patients = counted(curve.n.iloc[0], "patient")
        yield f"On the label curve of {patients}, by the number of outlined patients, Dice is {points}."
    yield f"It {_ranked(tables)}."
    if pd.isna(own.auroc):
        yield NO_LESION
        return
    yield _auroc(tables["detection"].dropna(subset="auroc"))
    precision = estimate(own, "average_precision") + _best(controls.average_precision)
    yield f"Average precision over all patches is {precision}."
    yield from _lesions(rows, "picture" if pictures else "whole scan")


def outline_sentences(tables: Tables) -> Iterator[str]:
    """For a run that drew outlines and did not judge them."""
    outlined = (tables["candidate_series"].outlined_voxels > 0).sum()
    yield f"The detector {_ranked(tables)}, and drew an outline in {outlined}."
    yield "The outlines were not judged against masks."


def _ranked(tables: Tables) -> str:
    status = tables["candidate_series"].status
    return (
        f"ranked {counted(len(tables['candidates']), 'candidate')} in {(status == 'ok').sum()} of "
        f"{len(status)} {'pictures' if only_pictures(tables.get('series')) else 'series'}"
    )


def _best(values: pd.Series) -> str:
    """A clause on the highest of the controls' `values`, which are by name."""
    if values.isna().all():
        return ""
    return f"; the best control, {plain_name(str(values.idxmax()))}, has {number(values.max())}"


def _outlines(own: Any, controls: pd.DataFrame, unit: str) -> Iterator[str]:
    if pd.notna(own.get("dice")):
        patients = counted(own.n_dice, "patient")
        yield f"The outlines have a mean Dice of {estimate(own, 'dice')} over {patients}."
        if controls.dice.notna().any():
            best = controls.loc[controls.dice.idxmax()]
            name = plain_name(str(best.name))
            yield f"The best control, {name}, reaches {estimate(best, 'dice')} at its best threshold."
    if own.get("n_clean_slices", 0) > 0:
        yield (
            f"Of {counted(own.n_clean_slices, unit)} without a lesion, a share of "
            f"{estimate(own, 'clean_slices_outlined')} has an outline."
        )


def _auroc(detection: pd.DataFrame) -> str:
    """In the narrowest region that holds a lesion."""
    region = detection.region.iloc[-1]
    rows = detection[detection.region == region].set_index("detector")
    control = rows.loc[rows.drop(DEFAULT).auroc.idxmax()]
    return (
        f"{within(region)}, the detector's AUROC is {estimate(rows.loc[DEFAULT], 'auroc')}, which "
        f"{against_control(control, 'default_lead', plain_name(str(control.name)), control.auroc)}"
    )


def _lesions(rows: pd.DataFrame, unit: str) -> Iterator[str]:
    own = rows.loc[DEFAULT]
    if own.n_nodules:
        yield (
            f"CPM, the mean share of lesions found at 1/8 to 8 false alarms a {unit}, is "
            f"{estimate(own, 'cpm')} on {counted(own.n_nodules, 'lesion')} in {counted(own.n_scans, unit)}"
            f"{_best(rows.drop(DEFAULT).cpm)}."
        )
        if pd.notna(own.get("passed_alarms")):
            yield (
                f"The candidates that pass find a share of {estimate(own, 'passed_sensitivity')} of the "
                f"lesions, with {estimate(own, 'passed_alarms')} false alarms a {unit}."
            )
    else:
        yield "There is no CPM: it needs a lesion that counts, in an image without gaps."
    if own.get("n_healthy", 0) > 0:
        yield (
            f"In {counted(own.n_healthy, unit)} without a lesion that counts, the mean number of false "
            f"alarms is {estimate(own, 'healthy_alarms')}."
        )
    elif own.n_scans:
        yield f"No {unit} without a lesion was judged, so what a healthy one gets is not known."
