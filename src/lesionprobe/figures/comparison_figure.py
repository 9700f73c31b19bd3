"""The depth curves of several studies: a row for each cohort, and a column for each backbone."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import pandas as pd
from matplotlib.axes import Axes

from lesionprobe.figures import theme
from lesionprobe.scoring.scorer_names import SUPERVISED

_LEAD, _CEILING = theme.PALETTE[0], theme.SCORER_STYLES[SUPERVISED][0]
_NARROW = theme.PALETTE[1]


def plot_comparison(
    table: pd.DataFrame, depths: Mapping[str, pd.DataFrame], outputs: Iterable[str | Path]
) -> None:
    """`table` is the `comparison_table`, and `depths` holds each study's `depth.tsv`."""
    backbones = table.backbone.unique()
    title = "AUROC by block, beside the strongest control without a model. Bands: 95% interval over patients."
    cohorts = "; ".join(
        f"{row.study} ({row.cohort.removeprefix('own data, ')})"
        for row in table.drop_duplicates("study").itertuples()
    )
    with theme.themed(outputs, 1.5 + 1.4 * len(depths), title, cohorts) as figure:
        grid = theme.panels(figure, len(depths), len(backbones), sharey=True)
        for row, (study, depth) in zip(grid, depths.items(), strict=True):
            depth, own = theme.first_split(depth), table[table.study == study]
            for axes, backbone in zip(row, backbones, strict=True):
                if (own.backbone == backbone).any():
                    _draw_panel(axes, depth[depth.backbone == backbone], own[own.backbone == backbone])
                else:
                    theme.say_empty(axes, "not run")
                    axes.set_xticks([])
            row[0].set_ylabel(f"{study}\nAUROC")
            _name_controls(row[-1], own)
        for axes, backbone in zip(grid[0], backbones, strict=True):
            axes.set_title(backbone)
        for axes in grid[-1]:
            axes.set_xlabel("block")
        lowest = pd.concat(own[own.scorer == theme.first_scorer(own)] for own in depths.values()).auroc.min()
        grid[0, 0].set_ylim(pd.Series([0.45, lowest]).min() - 0.03, 1.01)
        theme.legend_below(figure, 3)


def _draw_panel(axes: Axes, depth: pd.DataFrame, summary: pd.DataFrame) -> None:
    lead, last = theme.first_scorer(depth), depth.block.max()
    theme.block_axis(axes, last)
    axes.set_xticks(range(1, last + 1) if last < 7 else [1, *range(last // 3, last + 1, last // 3)])
    axes.axhline(0.5, color="0.8", linewidth=0.6, zorder=0)
    regions = zip(theme.widest_and_narrowest(depth), (_LEAD, _NARROW), ("all patches", "organ"), strict=False)
    for region, colour, where in regions:
        curve = depth[(depth.scorer == lead) & (depth.region == region)]
        (row,) = summary[(summary.scorer == lead) & (summary.region == region)].itertuples()
        axes.plot(curve.block, curve.auroc, ".-", color=colour, label=f"{lead}, {where}")
        axes.fill_between(curve.block, curve.ci_low, curve.ci_high, color=colour, alpha=0.13, linewidth=0)
        axes.axhline(row.control_auroc, color=colour, ls="--", lw=0.8, label=f"strongest control, {where}")
        if region == "all":
            chosen = curve[curve.block.astype(str).isin(str(row.default_blocks).split())]
            label = "block chosen without labels"
            axes.plot(chosen.block, chosen.auroc, "o", ms=6, mfc="none", color="black", zorder=3, label=label)
            ceiling = depth[(depth.scorer == SUPERVISED) & (depth.region == region)]
            axes.plot(ceiling.block, ceiling.auroc, color=_CEILING, ls=":", label=f"{SUPERVISED}, {where}")
    if depth.auroc.isna().all():
        theme.say_empty(axes)


def _name_controls(axes: Axes, summary: pd.DataFrame) -> None:
    """Beside a study's row: what its colours stand for."""
    rows = summary.drop_duplicates("region").set_index("region")
    for region, colour, height in zip(
        theme.widest_and_narrowest(summary), (_LEAD, _NARROW), (0.8, 0.3), strict=False
    ):
        text = f"{theme.region_title(region)}:\n{rows.control[region].replace('_', ' ')}"
        axes.text(1.05, height, text, color=colour, size=6.5, va="center", transform=axes.transAxes)
