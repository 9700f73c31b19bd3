"""The best block against a lesion's size and contrast, for implanted blobs and for real lesions."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from lesionprobe.figures import theme

_AXES = {"size": "diameter in patches", "contrast": "contrast, from 0 to 1"}
_LESIONS = {"implanted": "implanted blobs", "real": "real lesions"}


def plot_sweep(sweep: pd.DataFrame, outputs: Iterable[str | Path]) -> None:
    """From `sweep.tsv`, in the narrowest region."""
    sweep = theme.first_split(sweep)
    sweep = sweep[sweep.region == sweep.region.iloc[-1]]
    first, backbones = sweep.iloc[0], sweep.backbone.unique()
    title = (
        f"The best block of {first.scorer} by kind of lesion, {theme.region_title(first.region)}. Pale marks "
        "are blocks that cannot be told from the best. Bars: 95% interval over patients."
    )
    with theme.themed(outputs, 1.6 + 1.35 * len(backbones), title, first.cohort) as figure:
        grid = theme.panels(figure, len(backbones), 3, sharex="col")
        for row, backbone in zip(grid, backbones, strict=True):
            own = sweep[sweep.backbone == backbone]
            by_size, by_contrast = (
                own[(own[name] != "any") & (own[other] == "any")]
                for name, other in (("size", "contrast"), ("contrast", "size"))
            )
            draw_best_blocks(row[0], by_size, "size")
            draw_best_blocks(row[1], by_contrast, "contrast")
            _draw_rise(row[2], by_size)
            row[0].set(title=backbone, ylabel="best block")
        for axes, name in zip(grid[-1], ("size", "contrast", "size"), strict=True):
            axes.set_xlabel(_AXES[name])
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
    axes.set_ylabel("best later block\nless block 1")


def _by_lesions(axes: Axes, rows: pd.DataFrame, name: str) -> list[tuple[int, pd.DataFrame, np.ndarray]]:
    classes = rows[name].unique()
    axes.set_xticks(range(len(classes)), [text.replace(" or more", "+") for text in classes])
    axes.set_xlim(-0.5, len(classes) - 0.5)
    if rows.peak.isna().all():
        theme.say_empty(axes)
    return [
        (number, rows[rows.lesions == kind], np.arange(len(classes)) + 0.2 * number - 0.1)
        for number, kind in enumerate(_LESIONS)
        if (rows.lesions == kind).any()
    ]
