"""Draws that never look at a mask: the pool, the split, and the slices that a selector sees.

A draw ranks by a hash of each item's name. So it does not depend on the order of files, and a new scan
displaces a few slices instead of reshuffling all.
"""

from collections.abc import Collection, Iterable, Mapping

import numpy as np
import pandas as pd

from lesionprobe.base.errors import InputError
from lesionprobe.base.hashing import draw_key, shuffled
from lesionprobe.files.shards import slice_keys

IDENTITY = ["patient", "series", "slice_index"]


def draw(slices: pd.DataFrame, count: int, salt: str) -> pd.DataFrame:
    """At most `count` rows, sorted by series and slice, with only the columns that name a slice."""
    chosen = slices[IDENTITY].iloc[_order(slice_keys(slices), salt)[:count]]
    return chosen.sort_values(["series", "slice_index"], ignore_index=True)


def draw_across_patients(slices: pd.DataFrame, count: int, salt: str) -> pd.DataFrame:
    """As `draw`, but no patient gives a second slice before all have given one."""
    mixed = slices.iloc[_order(slice_keys(slices), salt)]
    turns = mixed.groupby("patient").cumcount().to_numpy()
    return draw(mixed.iloc[np.argsort(turns, kind="stable")[:count]], count, salt)


def assign_folds(patients: Iterable[str], count: int = 2) -> dict[str, int]:
    """Each patient's part of the cohort, from 0."""
    return {patient: turn % count for turn, patient in enumerate(shuffled(patients, "folds"))}


def split_patients(patients: Iterable[str], split: str, holdout_share: float) -> tuple[set[str], set[str]]:
    """The patients of the bank and the patients that are scored. Under `crossfit` both are everyone."""
    everyone = sorted(set(patients))
    if len(everyone) < 2:
        raise InputError("A patient is scored against other patients, so the cohort needs at least two.")
    if split == "crossfit":
        return set(everyone), set(everyone)
    count = min(max(round(holdout_share * len(everyone)), 1), len(everyone) - 1)
    scored = set(shuffled(everyone, "holdout")[:count])
    return set(everyone) - scored, scored


def given_split(pooled: Collection[str], sides: Mapping[str, str]) -> tuple[set[str], set[str]]:
    """The patients of the bank and those scored, as a sheet has them. Each side needs one in the pool."""
    bank, scored = ({name for name in sides if sides[name] == side} for side in ("bank", "evaluation"))
    if bank.isdisjoint(pooled) or scored.isdisjoint(pooled):
        raise InputError("The sheet's split needs a usable patient on each side: train and test, say.")
    return bank, scored


def _order(names: Iterable[str], salt: str) -> np.ndarray:
    return np.argsort([draw_key(name, salt) for name in names])
