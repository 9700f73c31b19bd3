"""AUROC against what the tokens know, across objectives, and after an intervention."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from lesionprobe.figures import theme

_MEASURES = {
    "flip_invariance": "flip invariance",
    "flip_invariance_centred": "flip invariance, centred",
    "position_accuracy": "position accuracy",
    "globalization": "globalization",
}
_REMOVED = {
    "flip": "flip differences",
    "leading": "other leading directions",
    "random": "other random directions",
    "implant": "positive control: implant differences",
    "shuffled": "positive control: half of the tokens shuffled",
}


def plot_mechanism(mechanism: pd.DataFrame, depth: pd.DataFrame, outputs: Iterable[str | Path]) -> None:
    depth = theme.first_split(depth)
    lead, controls = theme.first_scorer(depth), depth[depth.block == 0].dropna(subset="auroc")
    points = depth[depth.scorer == lead].merge(mechanism, on=["backbone", "block"])
    backbones, regions = points.backbone.unique(), theme.widest_and_narrowest(depth)
    pixels = mechanism[mechanism.block == 0].position_accuracy.iloc[0]
    title = (
        f"AUROC of {lead} against each measure ({depth.split.iloc[0]}). "
        "A point is a block; the star is block 1."
    )
    with theme.themed(outputs, 1.3 + 1.6 * len(backbones), title, depth.cohort.iloc[0]) as figure:
        grid = theme.panels(figure, len(backbones), len(_MEASURES), sharey=True, sharex="col")
        for row, backbone in zip(grid, backbones, strict=True):
            for axes, measure in zip(row, _MEASURES, strict=True):
                for number, region in enumerate(regions):
                    own = points[(points.backbone == backbone) & (points.region == region)]
                    style = theme.numbered_style(number, theme.region_title(region))
                    axes.plot(own[measure], own.auroc, linewidth=0.6, **style)
                    axes.plot(own[measure].iloc[0], own.auroc.iloc[0], "*", ms=8, color=style["color"])
                    for control in controls[controls.region == region].nlargest(1, "auroc").itertuples():
                        label = f"{control.scorer.replace('_', ' ')}, {style['label']}"
                        axes.axhline(
                            control.auroc, color=style["color"], linestyle="--", linewidth=0.7, label=label
                        )
                if points.auroc.isna().all():
                    theme.say_empty(axes)
            row[2].axvline(
                pixels, color="black", linestyle=":", linewidth=0.8, label="position from raw pixels"
            )
            row[0].set_ylabel(f"{backbone}\nAUROC")
        for axes, label in zip(grid[-1], _MEASURES.values(), strict=True):
            axes.set_xlabel(label)
            # A measure that hardly moves has long labels, so there are few.
            axes.ticklabel_format(axis="x", style="plain", useOffset=False)
            axes.locator_params(axis="x", nbins=2)
        theme.legend_below(figure, 3)


def plot_cross_objective(
    coupling: pd.DataFrame, mechanism: pd.DataFrame, depth: pd.DataFrame, outputs: Iterable[str | Path]
) -> None:
    depth = theme.first_split(depth)
    coupling = theme.first_split(coupling).query("measure == 'flip_invariance'")
    regions = theme.widest_and_narrowest(depth)
    backbones = coupling.drop_duplicates("backbone")
    lead, styles = theme.first_scorer(depth), theme.scorer_styles(depth)
    title = (
        f"{lead} across training objectives ({depth.split.iloc[0]}). "
        "Bands and bars: 95% interval over patients."
    )
    with theme.themed(outputs, 5.8, title, depth.cohort.iloc[0]) as figure:
        grid = theme.panels(figure, 2, 2)
        for axes, region in zip(grid[0], regions, strict=False):
            own = depth[depth.region == region]
            _draw_backbones(axes, backbones, own[own.scorer == lead], "auroc", "ci")
            for control in own[own.block == 0].itertuples():
                axes.axhline(control.auroc, linewidth=0.9, zorder=1, **styles[control.scorer])
            axes.set(
                title=theme.region_title(region),
                ylabel="AUROC",
                ylim=theme.auroc_limits(depth),
            )
        grid[0, 1].set_visible(len(regions) > 1)
        _draw_backbones(grid[1, 0], backbones, mechanism, "flip_invariance", "flip_invariance")
        grid[1, 0].set_ylabel("flip invariance")
        rows = coupling[coupling.region.isin(regions)]
        labels = [f"{row.backbone}, {row.region} ({row.auroc_range:.2f})" for row in rows.itertuples()]
        theme.forest(grid[1, 1], labels, rows.rho, rows.ci_low, rows.ci_high)
        grid[1, 1].plot(
            rows.partial_rho, range(len(rows)), "x", color="black", ms=4, label="partial ρ given depth"
        )
        grid[1, 1].set(xlim=(-1.05, 1.05), xlabel="ρ of AUROC with invariance\n(AUROC range in brackets)")
        theme.legend_below(figure, 3)


def plot_cause(cause: pd.DataFrame, outputs: Iterable[str | Path]) -> None:
    backbones, regions = cause.backbone.unique(), theme.widest_and_narrowest(cause)
    counts = sorted(set(cause.components))
    title = "knn after an edit to the tokens of one block. Bars: 95% interval over patients."
    with theme.themed(outputs, 1.2 + 1.5 * len(backbones), title, cause.cohort.iloc[0]) as figure:
        grid = theme.panels(figure, len(backbones), 1 + len(regions), sharex=True)
        for (left, *others), backbone in zip(grid, backbones, strict=True):
            own = cause[cause.backbone == backbone]
            left.axhline(own[own.removed == "none"].flip_invariance_centred.iloc[0], **theme.ZERO_LINE)
            left.set(title=f"{backbone}, block {own.block.iloc[0]}", ylabel="centred invariance")
            for number, (removed, label) in enumerate(_REMOVED.items()):
                style = theme.numbered_style(number, label) | {"linestyle": ""}
                for axes, region in zip(others, regions, strict=True):
                    rows = own[(own.removed == removed) & (own.region == region)]
                    places = np.searchsorted(counts, rows.components) + 0.16 * (number - 1.5) * (
                        removed != "shuffled"
                    )
                    axes.vlines(
                        places, rows.change_low, rows.change_high, color=style["color"], linewidth=0.9
                    )
                    axes.plot(places, rows.change, **style)
                left.plot(places, rows.flip_invariance_centred, **style)
            for axes, region in zip(others, regions, strict=True):
                axes.axhline(0, **theme.ZERO_LINE)
                axes.set(title=theme.region_title(region), ylabel="change in AUROC")
                if own.auroc.isna().all():
                    theme.say_empty(axes)
        for axes in grid[-1]:
            axes.set_xticks(range(len(counts)), counts)
            axes.set_xlabel("components removed")
        theme.legend_below(figure, 3)


def _draw_backbones(
    axes: Axes, backbones: pd.DataFrame, table: pd.DataFrame, column: str, interval: str
) -> None:
    for number, entry in enumerate(backbones.itertuples()):
        rows = table[table.backbone == entry.backbone]
        style = theme.numbered_style(number, f"{entry.backbone} ({entry.objective})")
        axes.plot(rows.block, rows[column], **style)
        band = rows[f"{interval}_low"], rows[f"{interval}_high"]
        axes.fill_between(rows.block, *band, color=style["color"], alpha=0.1, linewidth=0)
    if table[column].isna().all():
        theme.say_empty(axes)
    theme.block_axis(axes, table.block.max())
    axes.set_xlabel("block")
