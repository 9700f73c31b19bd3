"""AUROC against block, in every region and beside every control."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from lesionprobe.figures import theme
from lesionprobe.scoring.scorer_names import MIRRORED_SUFFIX


def plot_depth(depth: pd.DataFrame, outputs: Iterable[str | Path]) -> None:
    """A panel per backbone and region of `depth.tsv`, for the first split."""
    depth = theme.first_split(depth)
    first, lead = depth.iloc[0], theme.first_scorer(depth)
    depth = depth[~depth.scorer.str.endswith(MIRRORED_SUFFIX) | (depth.scorer == lead + MIRRORED_SUFFIX)]
    styles = theme.scorer_styles(depth)
    controls, models = depth[depth.block == 0], depth[depth.block > 0]
    backbones, regions = models.backbone.unique(), models.region.unique()
    title = f"AUROC by block ({first.split}, {first.grid} × {first.grid} patches). "
    title += f"Band: 95% interval of {lead} over patients."
    title += f" Bars: deviation over {first.n_seeds} seeds." if first.n_seeds > 1 else ""
    with theme.themed(outputs, 1.3 + 1.6 * len(backbones), title, first.cohort) as figure:
        grid = theme.panels(figure, len(backbones), len(regions), sharey=True)
        for row, backbone in zip(grid, backbones, strict=True):
            for axes, region in zip(row, regions, strict=True):
                curves = models[(models.backbone == backbone) & (models.region == region)]
                _draw_panel(axes, curves, controls[controls.region == region], styles)
                axes.set_title(f"{backbone}, {theme.region_title(region)}")
            row[0].set_ylabel("AUROC")
        for axes in grid[-1]:
            axes.set_xlabel("block")
        grid[0, 0].set_ylim(theme.auroc_limits(depth))
        theme.legend_below(figure)


def _draw_panel(axes: Axes, curves: pd.DataFrame, controls: pd.DataFrame, styles: dict[str, Any]) -> None:
    theme.block_axis(axes, curves.block.max())
    if curves.auroc.isna().all():
        theme.say_empty(axes)
        return
    for scorer, rows in curves.groupby("scorer", sort=False):
        style = styles[scorer]
        axes.errorbar(rows.block, rows.auroc, rows.sd.fillna(0), elinewidth=0.7, **style)
        if scorer == theme.first_scorer(curves):
            axes.fill_between(rows.block, rows.ci_low, rows.ci_high, color=style["color"], alpha=0.15, lw=0)
    for control in controls.itertuples():
        axes.axhline(control.auroc, linewidth=0.9, zorder=1, **styles[control.scorer])
