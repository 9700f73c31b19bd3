"""Dice against the number of outlined patients."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from lesionprobe.figures import theme
from lesionprobe.figures.settings import FigureSettings

_DICE = ["dice", "dice_low", "dice_high"]


def plot_label_curve(
    curve: pd.DataFrame,
    detection: pd.DataFrame,
    outputs: Iterable[str | Path],
    settings: FigureSettings | None = None,
) -> None:
    """From `label_curve.tsv`, and `detection.tsv` for the controls."""
    title = "Does more outlining pay? Bars: 95% interval over patients."
    with theme.themed(outputs, None, title, detection.cohort.iloc[0], settings) as figure:
        left, right = figure.pair(45)
        figure.record(curve, ["labelled", "everyone", "draw"], _DICE, panel="draws")
        if curve.empty:
            for axes in (left, right):
                theme.say_empty(axes)
            return
        means = draw_label_curve(left, curve)
        figure.record(means.reset_index(), ["labelled", "everyone"], ["dice"], panel="means")
        rows = detection[(detection.region == "all") & detection.dice.notna()]
        theme.forest(right, rows.detector.map(theme.spoken), rows.dice, rows.dice_low, rows.dice_high)
        right.set(xlabel="Dice by patient", xlim=(-0.02, 1), title="controls at their best threshold")
        figure.record(rows, ["detector"], _DICE, panel="controls")


def draw_label_curve(axes: Axes, curve: pd.DataFrame) -> pd.Series:
    """A point for each draw, and a line through their means, which are returned."""
    colour = theme.scorer_style("implant")["color"]
    groups = curve.groupby(["everyone", "labelled"])
    spread = 0.07 * (groups.cumcount() - (groups.draw.transform("size") - 1) / 2)
    places = groups.ngroup() + spread
    axes.vlines(places, curve.dice_low, curve.dice_high, color=colour, linewidth=1, alpha=0.5)
    axes.plot(places, curve.dice, "o", color=colour, markersize=3)
    means = groups.dice.mean()
    axes.plot(np.arange(len(means)), means, color=colour)
    theme.name_ticks(axes.xaxis, [f"all {count}" if whole else count for whole, count in means.index])
    axes.set(xlabel="patients outlined", ylabel="Dice by patient", ylim=(0, 1), title="a point for each draw")
    return means
