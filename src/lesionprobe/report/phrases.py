"""Pieces of sentences that the parts of the report share."""

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from lesionprobe.files.markdown import number, with_interval
from lesionprobe.scoring.scorer_names import region_title
from lesionprobe.statistics.intervals import Estimate

Tables = Mapping[str, pd.DataFrame]
NO_LESION = "No AUROC can be computed: it needs outlined lesions."
BEATS, IS_BELOW = "beats", "is below"


def estimate(row: Any, name: str) -> str:
    return with_interval(*Estimate.read(row, name))


def listed(items: Iterable[object], last_joint: str = "and") -> str:
    *others, last = map(str, items)
    return f"{', '.join(others)} {last_joint} {last}" if others else last


def counted(count: float, noun: str) -> str:
    """
    >>> counted(1, "scan"), counted(2.0, "scan")
    ('1 scan', '2 scans')
    """
    return f"{count:,.0f} {noun}{'s' * int(count != 1)}"


def within(region: str) -> str:
    """The start of a sentence, such as "In the lung"."""
    text = f"{'over ' * (region == 'all')}{region_title(region)}"
    return text[0].upper() + text[1:]


def relation(row: Any, name: str) -> str:
    """What the interval of the difference `name` says of the first of its two sides."""
    if pd.isna(row[f"{name}_low"]):
        return "cannot be tested against"
    if row[f"{name}_low"] > 0:
        return BEATS
    return IS_BELOW if row[f"{name}_high"] < 0 else "cannot be told from"


def against_control(row: Any, name: str, control: str, auroc: float) -> str:
    """The end of a sentence about an AUROC, whose lead over the strongest `control` is `name` in `row`."""
    return (
        f"{relation(row, name)} the strongest control, {control}, at {number(auroc)}. "
        f"The difference is {estimate(row, name)}."
    )


def used_images(series: pd.DataFrame) -> pd.DataFrame:
    """The rows of `series.tsv` that are images, and were read."""
    return series[(series.status == "ok") & (series.modality != "SEG")]


def only_pictures(series: pd.DataFrame | None) -> bool:
    """Whether each image of `series.tsv` is a single picture, so that the cohort has no slices or scans."""
    if series is None or "slices" not in series:
        return False
    return set(used_images(series).slices) == {1}
