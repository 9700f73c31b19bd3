"""A depth curve's shape and best block, in words that its intervals allow."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from lesionprobe.report.phrases import estimate, listed


def curve_sentences(subject: str, row: Any, curve: pd.DataFrame | None) -> Iterator[str]:
    """`row` is a curve's in `curves.tsv`, and `curve` its rows of `depth.tsv`, if those are at hand."""
    if curve is not None and len(curve) == 1:
        yield f"{subject} is {estimate(row, 'peak')}. The backbone has one block, so there is no curve."
        return
    points = None if curve is None else curve.set_index("block").sort_index()
    yield f"{subject} {_shape(row, points)}. It is {listed(_values(row, points))}."
    if pd.isna(row.fall_low):
        return
    # Where an end is the best block, there is nothing to rise from or fall to on that side.
    sides = {"rise": "the rise from the first block", "fall": "the fall to the last block"}
    changes = [
        f"{words} is {estimate(row, name)}{'' if row[f'{name}_low'] > 0 else ', which may be noise'}"
        for name, words in sides.items()
        if row.get(name, 0) > 0
    ]
    if changes:
        yield f"Measured at the best block, {'; '.join(changes)}."
    yield f"Masks chose that best block. {_ties(row, points)}".strip()


def _shape(row: Any, points: pd.DataFrame | None) -> str:
    if pd.isna(row.fall_low):
        return "has no interval, so its shape is unresolved"
    rises, falls, peak = row.get("rise_low", np.nan) > 0, row.fall_low > 0, f"block {row.peak_block:.0f}"
    if rises and falls:
        return f"peaks at {peak}: it rises and then falls"
    # "With depth" speaks of the whole curve, so the best and the worst block must be its two ends.
    ends = None if points is None else tuple(points.index[[0, -1]])
    worst = None if points is None else points.auroc.idxmin()
    if rises:
        return (
            "rises with depth"
            if ends == (worst, row.peak_block)
            else f"is higher at {peak} than at the first"
        )
    if falls:
        return (
            "falls with depth"
            if ends == (row.peak_block, worst)
            else f"is lower at the last block than at {peak}"
        )
    if row.get("auroc_range_low", np.nan) > 0:
        dips = ends is not None and worst not in ends
        varies = f"dips at block {worst}" if dips else "differs between blocks"
        return f"{varies}, but neither end is shown to be below the best block"
    return "shows no certain rise or fall with depth"


def _values(row: Any, points: pd.DataFrame | None) -> list[str]:
    """In the order of the blocks: the first, the best, the last, and the lowest if it lies between."""
    best = f"{estimate(row, 'peak')} at its best block, {row.peak_block:.0f}"
    if points is None:
        return [f"{best},", f"{estimate(row, 'last')} at the last"]
    first, last = points.index[[0, -1]]
    places = {points.auroc.idxmin(): "its lowest", first: "the first", last: "the last"}
    values = {
        block: f"{estimate(points.loc[block], 'auroc')} at {place} block ({block})"
        for block, place in places.items()
    }
    values[row.peak_block] = f"{estimate(row, 'peak')} at its best block ({row.peak_block:.0f})"
    return [values[block] for block in sorted(values)]


def _ties(row: Any, points: pd.DataFrame | None) -> str:
    if not (tied := str(row.get("peak_blocks", "")).split()):
        return ""
    if len(tied) == 1:
        return "Every other block is shown to be worse."
    if points is not None and len(tied) == len(points):
        return "Any other may be as good."
    return f"Any of blocks {listed(tied)} may be the best."
