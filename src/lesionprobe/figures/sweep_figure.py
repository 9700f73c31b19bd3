"""The best block against a lesion's size and contrast, for implanted blobs and for real lesions."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from lesionprobe.figures import theme
from lesionprobe.figures.settings import FigureSettings
from lesionprobe.scoring.scorer_names import region_title

_AXES = {"size": "diameter in patches", "contrast": "contrast, from 0 to 1"}
_LESIONS = {"implanted": "implanted blobs", "real": "real lesions"}


def plot_sweep(
    sweep: pd.DataFrame, outputs: Iterable[str | Path], settings: FigureSettings | None = None
) -> None:
    """From `sweep.tsv`, in the narrowest region."""
    sweep = theme.first_split(sweep)
    sweep = sweep[sweep.region == sweep.region.iloc[-1]]
    first, backbones = sweep.iloc[0], sweep.backbone.unique()
    title = (
        f"The best block of {first.scorer} by kind of lesion, {region_title(first.region)}. Pale marks "
        "are blocks that cannot be told from the best. Bars: 95% interval over patients."
    )
    with theme.themed(outputs, title, first.cohort, settings) as figure:
        grid = figure.grid(backbones, 3, (23, 28), sharex=True)
        for row, backbone in zip(grid, backbones, strict=True):
            own = sweep[sweep.backbone == backbone]
            by_size, by_contrast = (
                own[(own[name] != "any") & (own[other] == "any")]
                for name, other in (("size", "contrast"), ("contrast", "size"))
            )
            row[1].sharey(row[0])
            for axes, rows, name in ((row[0], by_size, "size"), (row[1], by_contrast, "contrast")):
                draw_best_blocks(axes, rows, name)
                axes.set(xlabel=_AXES[name], ylabel="best block")
                figure.record(rows, ["backbone", "lesions", name], ["peak_block", "peak_blocks"], panel=name)
            _draw_rise(row[2], by_size)
            figure.record(
                by_size, ["backbone", "lesions", "size"], ["rise", "rise_low", "rise_high"], panel="rise"
            )
        theme.legend_below(figure)


def draw_best_blocks(axes: Axes, rows: pd.DataFrame, name: str) -> None:
    """`rows` of one backbone and region, with one class of the other measure."""
    for number, own, places in _by_lesions(axes, rows, name):
        style = theme.numbered_style(number, _LESIONS[own.lesions.iloc[0]])
        for place, blocks in zip(places, own.peak_blocks.fillna(""), strict=True):
            rivals = [float(block) for block in str(blocks).split()]
            axes.plot([place] * len(rivals), rivals, "s", color=style["color"], alpha=0.2, mew=0, ms=5)
        axes.plot(places, own.peak_block, **style)
    axes.yaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]


def _draw_rise(axes: Axes, rows: pd.DataFrame) -> None:
    axes.axhline(0, **theme.ZERO_LINE)
    for number, own, places in _by_lesions(axes, rows, "size"):
        style = theme.numbered_style(number, _LESIONS[own.lesions.iloc[0]])
        axes.vlines(places, own.rise_low, own.rise_high, color=style["color"], linewidth=0.9)
        axes.plot(places, own.rise, **style)
    axes.set(xlabel=_AXES["size"], ylabel="best later block\nless block 1")


def _by_lesions(axes: Axes, rows: pd.DataFrame, name: str) -> list[tuple[int, pd.DataFrame, np.ndarray]]:
    classes = rows[name].unique()
    names = [text.replace(" or more", "+").replace(" to ", "–").replace("under ", "<") for text in classes]
    theme.name_ticks(axes.xaxis, names)
    axes.set_xlim(-0.5, len(classes) - 0.5)
    if rows.peak.isna().all():
        theme.say_empty(axes)
    return [
        (number, rows[rows.lesions == kind], np.arange(len(classes)) + 0.2 * number - 0.1)
        for number, kind in enumerate(_LESIONS)
        if (rows.lesions == kind).any()
    ]
