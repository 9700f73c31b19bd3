"""Dice against the number of outlined patients."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from lesionprobe.figures import theme
from lesionprobe.figures.page import Page
from lesionprobe.figures.settings import FigureSettings
from lesionprobe.scoring.scorer_names import DEFAULT, plain_name

_DICE = ["dice", "dice_low", "dice_high"]


def plot_label_curve(
    curve: pd.DataFrame,
    detection: pd.DataFrame,
    outputs: Iterable[str | Path],
    settings: FigureSettings | None = None,
) -> None:
    """From `label_curve.tsv`, and `detection.tsv` for the strongest control."""
    title = "Does more outlining pay? Bars: 95% interval over patients."
    with theme.themed(outputs, title, detection.cohort.iloc[0], settings) as figure:
        ((axes,),) = figure.grid(1, 1, (60, 45))
        draw_dice(figure, axes, curve, detection)
        theme.legend_below(figure, 2)


def draw_dice(figure: Page, axes: Axes, curve: pd.DataFrame, detection: pd.DataFrame) -> None:
    """The label curve or, without one, the detector as it was fitted, above the strongest control."""
    rows = detection[(detection.region == "all") & detection.dice.notna()]
    if curve.empty:
        own = rows[rows.detector == DEFAULT]
        curve = own.assign(labelled=own.get("labelled", 0), everyone=False, draw=0)
    figure.record(curve, ["labelled", "everyone", "draw"], _DICE, panel="draws")
    if curve.empty:
        theme.say_empty(axes)
        return
    figure.record(
        draw_label_curve(axes, curve).reset_index(), ["labelled", "everyone"], ["dice"], panel="means"
    )
    strongest = rows[rows.detector != DEFAULT].nlargest(1, "dice")
    for control in strongest.itertuples():
        label = f"{plain_name(control.detector)}, at its best threshold"
        axes.axhline(control.dice, color=theme.colour("0.45"), ls="-.", lw=0.8, label=label)
    figure.record(strongest, ["detector"], ["dice"], panel="controls")


def draw_label_curve(axes: Axes, curve: pd.DataFrame) -> pd.Series:
    """A point for each draw, and a line through their means, which are returned."""
    colour = theme.scorer_style("implant")["color"]
    groups = curve.groupby(["everyone", "labelled"])
    spread = 0.07 * (groups.cumcount() - (groups.draw.transform("size") - 1) / 2)
    places = groups.ngroup() + spread
    axes.vlines(places, curve.dice_low, curve.dice_high, color=colour, linewidth=1, alpha=0.5)
    axes.plot(places, curve.dice, "o", color=colour, markersize=3)
    means = groups.dice.mean()
    axes.plot(np.arange(len(means)), means, color=colour, label="the detector")
    theme.name_ticks(axes.xaxis, [f"all {count}" if whole else count for whole, count in means.index])
    axes.set(xlabel="patients outlined", ylabel="overlap (Dice)", xlim=(-0.5, len(means) - 0.5), ylim=(0, 1))
    return means
