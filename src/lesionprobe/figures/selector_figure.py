"""What each selector sees over the blocks, and what its choice costs."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd
from matplotlib.axes import Axes

from lesionprobe.figures import theme
from lesionprobe.scoring.scorer_names import DEFAULT


def plot_selectors(values: pd.DataFrame, selectors: pd.DataFrame, outputs: Iterable[str | Path]) -> None:
    lead = theme.first_scorer(values)
    values, selectors = (theme.first_split(table[table.scorer == lead]) for table in (values, selectors))
    backbones, regions = values.backbone.unique(), theme.widest_and_narrowest(selectors)
    title = (
        f"Label-free choice of the block for {lead} ({values.split.iloc[0]}). "
        "Bars: 95% interval over patients."
    )
    with theme.themed(outputs, 1.2 + 1.8 * len(backbones), title, values.cohort.iloc[0]) as figure:
        grid = theme.panels(
            figure, len(backbones), 1 + len(regions), sharex="col", width_ratios=[1.4, *[1] * len(regions)]
        )
        for (left, *others), backbone in zip(grid, backbones, strict=True):
            _draw_statistics(left, values[values.backbone == backbone].dropna(subset="value"))
            left.set(title=backbone, ylabel="statistic, scaled 0 to 1")
            for axes, region in zip(others, regions, strict=True):
                rows = selectors[(selectors.backbone == backbone) & (selectors.region == region)]
                theme.forest(
                    axes, rows.selector.str.replace("_", " "), rows.regret, rows.ci_low, rows.ci_high
                )
                axes.plot(
                    rows.regret_max,
                    range(len(rows)),
                    "|",
                    color="black",
                    ms=7,
                    label="largest regret of a seed",
                )
                axes.set_title(theme.region_title(region))
        theme.block_axis(grid[-1, 0], values.block.max())
        for axes, label in zip(grid[-1], ["block", *["mean regret (AUROC)"] * len(regions)], strict=True):
            axes.set_xlabel(label)
        theme.legend_below(figure, 5)


def _draw_statistics(axes: Axes, values: pd.DataFrame) -> None:
    if values.block.nunique() < 2:
        theme.say_empty(axes, "one block,\nso nothing to choose")
    values = values[values.selector != DEFAULT]  # It repeats another.
    for number, (selector, rows) in enumerate(values.groupby("selector", sort=False)):
        mean = rows.groupby("block").value.mean()
        scaled = (mean - mean.min()) / (mean.max() - mean.min())
        axes.plot(scaled, **theme.numbered_style(number, selector.replace("_", " ")))
