"""AUROC against block, in every region and beside every control."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from lesionprobe.encoders.catalog import NO_BACKBONE
from lesionprobe.figures import theme
from lesionprobe.figures.page import Page
from lesionprobe.figures.settings import FigureSettings
from lesionprobe.scoring.scorer_names import (
    ATTENTION,
    BUILT_IN_SCORERS,
    IMPLANT,
    MIRRORED_SUFFIX,
    region_title,
)


def plot_depth(
    depth: pd.DataFrame, outputs: Iterable[str | Path], settings: FigureSettings | None = None
) -> None:
    """A panel per backbone and region of `depth.tsv`, for the first split.

    Unless the `settings` name `curves`, it has the first scorer, a user's own, the ceiling and the strongest
    control.
    """
    depth = theme.first_split(depth)
    first, lead, regions = depth.iloc[0], theme.first_scorer(depth), theme.shown_regions(depth, settings)
    if settings and settings.curves:
        shown = depth.scorer.isin(theme.among(settings.curves, list(depth.scorer.unique()), "curves"))
    else:
        others = depth.scorer.isin([*BUILT_IN_SCORERS, ATTENTION, IMPLANT]) | depth.scorer.str.endswith(
            MIRRORED_SUFFIX
        )
        strongest = [row for region in regions for row in theme.strongest_control(depth, region).index]
        shown = (depth.scorer == lead) | ((depth.block > 0) & ~others) | depth.index.isin(strongest)
    backbones, last = depth.backbone[depth.block > 0].unique(), depth.groupby("backbone").block.max()
    depth = depth[shown & depth.region.isin(regions)]
    low = pd.Series([0.45, depth.auroc.min(), depth.ci_low[depth.scorer == lead].min()]).min() - 0.03
    title = f"AUROC by block ({first.split}, {first.grid} × {first.grid} patches). "
    title += f"Band: 95% interval of {lead} over patients, block by block."
    title += f" Bars: deviation over {first.n_seeds} seeds." if first.n_seeds > 1 else ""
    with theme.themed(outputs, title, first.cohort, settings) as figure:
        styles = theme.scorer_styles(depth)
        grid = figure.grid(backbones, len(regions), (40, 36), sharey=True)
        for row, backbone in zip(grid, backbones, strict=True):
            for axes, region in zip(row, regions, strict=True):
                own = depth[depth.backbone.isin([backbone, NO_BACKBONE]) & (depth.region == region)]
                theme.block_axis(axes, last[backbone])
                _draw_panel(figure, axes, own.assign(backbone=backbone), lead, styles)
                axes.set(title=region_title(region), xlabel="block", ylabel="AUROC", ylim=(low, 1.01))
        theme.legend_below(figure, 5)


def _draw_panel(figure: Page, axes: Axes, depth: pd.DataFrame, lead: str, styles: dict[str, Any]) -> None:
    if depth.auroc.isna().all():
        theme.say_empty(axes)
    for scorer, rows in depth.dropna(subset="auroc").groupby("scorer", sort=False):
        style, band = styles[scorer] | {"markersize": 2.3}, ["ci_low", "ci_high"] if scorer == lead else []
        if not rows.block.any():
            axes.axhline(rows.auroc.item(), linewidth=0.8, zorder=1, **style)
            figure.record(rows, ["backbone", "region", "scorer"], ["auroc"])
            continue
        axes.errorbar(rows.block, rows.auroc, rows.sd.fillna(0), elinewidth=0.7, **style)
        figure.record(rows, ["backbone", "region", "scorer", "block"], ["auroc", "sd", *band])
        if band:
            axes.fill_between(rows.block, rows.ci_low, rows.ci_high, color=style["color"], alpha=0.15, lw=0)
