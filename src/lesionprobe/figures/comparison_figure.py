"""The depth curves of several studies: a row for each cohort, and a column for each backbone."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import pandas as pd
from matplotlib.axes import Axes

from lesionprobe.figures import theme
from lesionprobe.figures.page import Page
from lesionprobe.figures.settings import FigureSettings
from lesionprobe.scoring.scorer_names import SUPERVISED, region_title


def plot_comparison(
    table: pd.DataFrame,
    depths: Mapping[str, pd.DataFrame],
    outputs: Iterable[str | Path],
    settings: FigureSettings | None = None,
) -> None:
    """`table` is the `comparison_table`, and `depths` holds each study's `depth.tsv`."""
    backbones = table.backbone.unique()
    title = "AUROC by block, beside the strongest control without a model. Bands: 95% interval over patients."
    cohorts = "; ".join(
        f"{row.study} ({row.cohort.removeprefix('own data, ')})"
        for row in table.drop_duplicates("study").itertuples()
    )
    with theme.themed(outputs, title, cohorts, settings) as figure:
        headings = [_heading(study, table[table.study == study]) for study in depths]
        grid = figure.grid(headings, len(backbones), (23, 28), sharey=True)
        for row, (study, depth) in zip(grid, depths.items(), strict=True):
            depth, own = theme.first_split(depth), table[table.study == study]
            for axes, backbone in zip(row, backbones, strict=True):
                axes.set(title=backbone, xlabel="block", ylabel="AUROC")
                if (own.backbone == backbone).any():
                    _draw_panel(
                        figure, axes, depth[depth.backbone == backbone], own[own.backbone == backbone]
                    )
                else:
                    theme.say_empty(axes, "not run")
                    axes.set_xticks([])
        grid[0, 0].set_ylim(min([0.45, *figure.points().auroc]) - 0.03, 1.01)
        theme.legend_below(figure, 3)


def _draw_panel(figure: Page, axes: Axes, depth: pd.DataFrame, summary: pd.DataFrame) -> None:
    lead, last = theme.first_scorer(depth), depth.block.max()
    theme.block_axis(axes, last)
    axes.set_xticks(range(1, last + 1) if last < 7 else [1, *range(last // 3, last + 1, last // 3)])
    axes.axhline(0.5, color="0.8", linewidth=0.6, zorder=0)
    panel = {"study": summary.study.iloc[0], "backbone": summary.backbone.iloc[0]}
    regions = zip(theme.shown_regions(depth), theme.PALETTE, ("all patches", "organ"), strict=False)
    for region, hue, where in regions:
        curve, colour = depth[(depth.scorer == lead) & (depth.region == region)], theme.colour(hue)
        own = summary[(summary.scorer == lead) & (summary.region == region)]
        (row,) = own.itertuples()
        curve = curve.assign(chosen=curve.block.astype(str).isin(str(row.default_blocks).split()))
        axes.plot(curve.block, curve.auroc, ".-", color=colour, label=f"{theme.spoken(lead)}, {where}")
        axes.fill_between(curve.block, curve.ci_low, curve.ci_high, color=colour, alpha=0.13, linewidth=0)
        values = ["auroc", "ci_low", "ci_high", *["chosen"] * (region == "all")]
        figure.record(curve, ["region", "scorer", "block"], values, **panel)
        axes.axhline(row.control_auroc, color=colour, ls="--", lw=0.8, label=f"strongest control, {where}")
        control = own.assign(scorer=own.control, auroc=own.control_auroc)
        figure.record(control, ["region", "scorer"], ["auroc"], **panel)
        if region == "all":
            chosen, label = curve[curve.chosen], "block chosen without labels"
            ring = {"ms": 5, "mfc": "none", "color": theme.colour("black"), "zorder": 3}
            axes.plot(chosen.block, chosen.auroc, "o", label=label, **ring)
            ceiling = depth[(depth.scorer == SUPERVISED) & (depth.region == region)]
            colour = theme.scorer_style(SUPERVISED)["color"]
            axes.plot(ceiling.block, ceiling.auroc, color=colour, ls=":", label=f"{SUPERVISED}, {where}")
            figure.record(ceiling, ["region", "scorer", "block"], ["auroc"], **panel)
    if depth.auroc.isna().all():
        theme.say_empty(axes)


def _heading(study: str, summary: pd.DataFrame) -> str:
    """The study, and what its dashed lines stand for."""
    controls = summary.dropna(subset="control_auroc").drop_duplicates("region").set_index("region").control
    named = [
        f"{theme.spoken(controls[region])} ({region_title(region)})"
        for region in theme.shown_regions(summary)
        if region in controls
    ]
    return f"{study}\nControls: {', '.join(named)}" if named else study
