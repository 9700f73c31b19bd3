"""What each selector sees over the blocks, and what its choice costs."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from lesionprobe.figures import theme
from lesionprobe.figures.page import Page
from lesionprobe.figures.settings import FigureSettings
from lesionprobe.scoring.scorer_names import DEFAULT


def plot_selectors(
    values: pd.DataFrame,
    selectors: pd.DataFrame,
    outputs: Iterable[str | Path],
    settings: FigureSettings | None = None,
) -> None:
    """From `selector_values.tsv` and `selectors.tsv`, for the first scorer and split."""
    lead = theme.first_scorer(values)
    values, selectors = (theme.first_split(table[table.scorer == lead]) for table in (values, selectors))
    backbones, regions = values.backbone.unique(), theme.shown_regions(selectors, settings)
    title = (
        f"Label-free choice of the block for {lead} ({values.split.iloc[0]}). "
        "Bars: 95% interval over patients."
    )
    with theme.themed(outputs, title, values.cohort.iloc[0], settings) as figure:
        grid = figure.grid(backbones, 2, (34, 36), sharex=True)
        for (left, right), backbone in zip(grid, backbones, strict=True):
            _draw_statistics(
                figure, left, values[values.backbone == backbone].dropna(subset="value"), backbone
            )
            left.set(xlabel="block", ylabel="statistic, scaled 0 to 1")
            _draw_regrets(figure, right, selectors[selectors.backbone == backbone], regions)
        theme.block_axis(grid[-1, 0], values.block.max())
        theme.legend_below(figure, 5)


def _draw_statistics(figure: Page, axes: Axes, values: pd.DataFrame, backbone: str) -> None:
    if values.block.nunique() < 2:
        theme.say_empty(axes, "one block,\nso nothing to choose")
    values = values[values.selector != DEFAULT]  # It repeats another.
    for number, (selector, rows) in enumerate(values.groupby("selector", sort=False)):
        mean = rows.groupby("block").value.mean()
        scaled = (mean - mean.min()) / (mean.max() - mean.min())
        # The first two looks are the regions'.
        axes.plot(scaled, **theme.numbered_style(number + 2, theme.spoken(selector)))
        points = scaled.reset_index(name="scaled_statistic")
        figure.record(
            points, ["block"], ["scaled_statistic"], panel="statistic", backbone=backbone, selector=selector
        )


def _draw_regrets(figure: Page, axes: Axes, selectors: pd.DataFrame, regions: list[str]) -> None:
    for region, style, shift in theme.region_styles(regions):
        rows = selectors[selectors.region == region]
        theme.forest(
            axes, rows.selector.map(theme.spoken), rows.regret, rows.ci_low, rows.ci_high, style, shift
        )
        places, label = np.arange(len(rows)) + shift, "largest regret of a seed"
        axes.plot(rows.regret_max, places, "|", color=theme.colour("black"), ms=4, label=label)
        values = ["regret", "ci_low", "ci_high", "regret_max"]
        figure.record(rows, ["backbone", "selector", "region"], values, panel="regret")
    if selectors.regret.isna().all() and not axes.texts:
        theme.say_empty(axes)
    axes.set_xlabel("mean regret (AUROC)")
