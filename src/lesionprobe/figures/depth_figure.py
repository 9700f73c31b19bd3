"""AUROC against block, in every region and beside every control."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from lesionprobe.figures import theme
from lesionprobe.figures.page import Page
from lesionprobe.figures.settings import FigureSettings
from lesionprobe.scoring.scorer_names import MIRRORED_SUFFIX


def plot_depth(
    depth: pd.DataFrame, outputs: Iterable[str | Path], settings: FigureSettings | None = None
) -> None:
    """A panel per backbone and region of `depth.tsv`, for the first split."""
    depth = theme.first_split(depth)
    first, lead = depth.iloc[0], theme.first_scorer(depth)
    depth = depth[~depth.scorer.str.endswith(MIRRORED_SUFFIX) | (depth.scorer == lead + MIRRORED_SUFFIX)]
    limits = theme.auroc_limits(depth)
    controls, models = depth[(depth.block == 0) & (depth.auroc >= limits[0])], depth[depth.block > 0]
    backbones, regions = models.backbone.unique(), models.region.unique()
    title = f"AUROC by block ({first.split}, {first.grid} × {first.grid} patches). "
    title += f"Band: 95% interval of {lead} over patients."
    title += f" Bars: deviation over {first.n_seeds} seeds." if first.n_seeds > 1 else ""
    with theme.themed(outputs, None, title, first.cohort, settings) as figure:
        styles = theme.scorer_styles(depth)
        grid = figure.grid(backbones, len(regions), (40, 32), sharey=True)
        for row, backbone in zip(grid, backbones, strict=True):
            for axes, region in zip(row, regions, strict=True):
                curves = models[(models.backbone == backbone) & (models.region == region)]
                _draw_panel(figure, axes, curves, controls[controls.region == region], styles)
                axes.set(title=theme.region_title(region), xlabel="block", ylabel="AUROC", ylim=limits)
        theme.legend_below(figure, 5)


def _draw_panel(
    figure: Page, axes: Axes, curves: pd.DataFrame, controls: pd.DataFrame, styles: dict[str, Any]
) -> None:
    theme.block_axis(axes, curves.block.max())
    backbone, lead = curves.backbone.iloc[0], theme.first_scorer(curves)
    for scorer, rows in curves.groupby("scorer", sort=False):
        band = ["ci_low", "ci_high"] if scorer == lead else []
        figure.record(rows, ["region", "scorer", "block"], ["auroc", "sd", *band], backbone=backbone)
        if rows.auroc.isna().all():
            continue
        style = styles[scorer] | {"markersize": 2.3}
        axes.errorbar(rows.block, rows.auroc, rows.sd.fillna(0), elinewidth=0.7, **style)
        if band:
            axes.fill_between(rows.block, rows.ci_low, rows.ci_high, color=style["color"], alpha=0.15, lw=0)
    if curves.auroc.isna().all():
        theme.say_empty(axes)
        return
    for control in controls.itertuples():
        axes.axhline(control.auroc, linewidth=0.8, zorder=1, **styles[control.scorer])
    figure.record(controls, ["region", "scorer"], ["auroc"], backbone=backbone)
