"""AUROC against what the tokens know, across objectives, and after an edit."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from lesionprobe.figures import theme
from lesionprobe.figures.page import Page
from lesionprobe.figures.settings import FigureSettings
from lesionprobe.scoring.scorer_names import region_title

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
    "implant": "implant differences",
    "shuffled": "positive control: half of the tokens shuffled",
}


def plot_mechanism(
    mechanism: pd.DataFrame,
    depth: pd.DataFrame,
    outputs: Iterable[str | Path],
    settings: FigureSettings | None = None,
) -> None:
    """From `mechanism.tsv` and `depth.tsv`: a panel for each backbone and measure."""
    depth = theme.first_split(depth)
    lead = theme.first_scorer(depth)
    points = depth[depth.scorer == lead].merge(mechanism, on=["backbone", "block"])
    backbones, regions = points.backbone.unique(), theme.shown_regions(depth, settings)
    pixels = mechanism[mechanism.block == 0].head(1).rename(columns={"position_accuracy": "value"})
    title = (
        f"AUROC of {lead} against each measure ({depth.split.iloc[0]}). "
        "A point is a block; the star is block 1."
    )
    with theme.themed(outputs, title, depth.cohort.iloc[0], settings) as figure:
        grid = figure.grid(backbones, len(_MEASURES), (28, 32), sharex=True, sharey=True)
        for row, backbone in zip(grid, backbones, strict=True):
            for axes, (measure, label) in zip(row, _MEASURES.items(), strict=True):
                panel = {"backbone": backbone, "measure": measure}
                for region, style, _ in theme.region_styles(regions):
                    own = points[(points.backbone == backbone) & (points.region == region)]
                    axes.plot(own[measure], own.auroc, linewidth=0.6, markersize=2.3, **style)
                    axes.plot(own[measure].iloc[0], own.auroc.iloc[0], "*", ms=8, color=style["color"])
                    own = own.rename(columns={measure: "value"}).dropna(subset="value")
                    figure.record(own, ["region", "scorer", "block", "value"], ["auroc"], **panel)
                    control = _draw_control(axes, depth, region, style)
                    figure.record(control, ["region", "scorer"], ["auroc"], **panel)
                if measure == "position_accuracy":
                    line = {"color": theme.colour("black"), "ls": ":", "lw": 0.8}
                    axes.axvline(pixels.value.iloc[0], label="position from raw pixels", **line)
                    figure.record(pixels, [], ["value"], **panel, scorer="raw pixels")
                if points.auroc.isna().all():
                    theme.say_empty(axes)
                axes.set(xlabel=label, ylabel="AUROC")
                # A measure that hardly moves has long labels, so there are few.
                axes.ticklabel_format(axis="x", style="plain", useOffset=False)
                axes.locator_params(axis="x", nbins=3)
        theme.legend_below(figure, 3)


def plot_cross_objective(
    coupling: pd.DataFrame,
    mechanism: pd.DataFrame,
    depth: pd.DataFrame,
    outputs: Iterable[str | Path],
    settings: FigureSettings | None = None,
) -> None:
    """All backbones together: their AUROC by block, their invariance, and below how the two correlate."""
    depth = theme.first_split(depth)
    coupling = theme.first_split(coupling).query("measure == 'flip_invariance'")
    regions, lead = theme.shown_regions(depth, settings), theme.first_scorer(depth)
    backbones = coupling.drop_duplicates("backbone")
    title = (
        f"AUROC of {lead} and flip invariance by block ({depth.split.iloc[0]}). "
        "Bands and bars: 95% interval over patients."
    )
    with theme.themed(outputs, title, depth.cohort.iloc[0], settings) as figure:
        (*by_region, invariance), black = figure.grid(1, len(regions) + 1, (35, 36))[0], theme.colour("black")
        for number, entry in enumerate(backbones.itertuples()):
            style = theme.numbered_style(number, f"{theme.spoken(entry.backbone)} ({entry.objective})") | {
                "markersize": 2
            }
            curves = depth[(depth.backbone == entry.backbone) & (depth.scorer == lead)]
            for axes, region in zip(by_region, regions, strict=True):
                own = curves[curves.region == region]
                axes.plot(own.block, own.auroc, **style)
                axes.fill_between(own.block, own.ci_low, own.ci_high, color=style["color"], alpha=0.12, lw=0)
                figure.record(
                    own,
                    ["backbone", "region", "scorer", "block"],
                    ["auroc", "ci_low", "ci_high"],
                    panel="curves",
                )
            own = mechanism[(mechanism.backbone == entry.backbone) & (mechanism.block > 0)]
            invariance.plot(own.block, own.flip_invariance, **style)
            figure.record(own, ["backbone", "block"], ["flip_invariance"], panel="invariance")
        for axes, region in zip(by_region, regions, strict=True):
            control = _draw_control(axes, depth, region, {"color": black, "label": region_title(region)})
            figure.record(control, ["region", "scorer"], ["auroc"], panel="curves")
            limits = theme.auroc_limits(depth[depth.scorer == lead])
            axes.set(title=region_title(region), xlabel="block", ylabel="AUROC", ylim=limits)
        invariance.set(xlabel="block", ylabel="flip invariance")
        for axes in (*by_region, invariance):
            theme.block_axis(axes, depth.block.max())
        ((axes,),) = figure.grid(1, 1, (40, 4 + 4.5 * len(backbones)))
        _draw_correlations(figure, axes, coupling, regions)
        theme.legend_below(figure, 3)


def _draw_correlations(figure: Page, axes: Axes, coupling: pd.DataFrame, regions: list[str]) -> None:
    for number, (region, style, shift) in enumerate(theme.region_styles(regions)):
        style["color"] = theme.colour("0.55" if number % 2 else "black")  # Colours stand for backbones here.
        rows = coupling[coupling.region == region]
        theme.forest(axes, rows.backbone, rows.rho, rows.ci_low, rows.ci_high, style, shift)
        places, label = np.arange(len(rows)) + shift, "partial ρ given depth"
        axes.plot(rows.partial_rho, places, "x", color=theme.colour("black"), ms=3.5, label=label)
        values = ["rho", "ci_low", "ci_high", "partial_rho"]
        figure.record(rows, ["backbone", "region", "scorer"], values, panel="correlation")
    if coupling.rho.isna().all() and not axes.texts:
        theme.say_empty(axes)
    axes.set(xlim=(-1.05, 1.05), xticks=[-1, -0.5, 0, 0.5, 1], xlabel="ρ of AUROC with flip invariance")


def _draw_control(axes: Axes, depth: pd.DataFrame, region: str, style: dict[str, Any]) -> pd.DataFrame:
    """A level line for the region's strongest control. Returns its row of `depth.tsv`, if there is one."""
    strongest = theme.strongest_control(depth, region)
    for control in strongest.itertuples():
        label = f"{theme.spoken(control.scorer)}, {style['label']}"
        axes.axhline(control.auroc, color=style["color"], linestyle="--", linewidth=0.7, label=label)
    return strongest


def plot_cause(
    cause: pd.DataFrame, outputs: Iterable[str | Path], settings: FigureSettings | None = None
) -> None:
    """From `cause.tsv`: for each backbone, what an edit does to invariance, and to AUROC in two regions."""
    edited, regions = cause.drop_duplicates("backbone"), theme.shown_regions(cause, settings)
    counts, keys = sorted(set(cause.components)), ["backbone", "block", "removed", "components"]
    title = "knn after an edit to the tokens of one block. Bars: 95% interval over patients."
    with theme.themed(outputs, title, cause.cohort.iloc[0], settings) as figure:
        headings = [f"{entry.backbone}, block {entry.block}" for entry in edited.itertuples()]
        grid = figure.grid(headings, 1 + len(regions), (23, 30), sharex=True)
        for (left, *others), backbone in zip(grid, edited.backbone, strict=True):
            own = cause[cause.backbone == backbone]
            unedited = own[own.removed == "none"].head(1)
            left.axhline(unedited.flip_invariance_centred.iloc[0], **theme.ZERO_LINE)
            left.set_ylabel("centred invariance")
            figure.record(unedited, keys, ["flip_invariance_centred"], panel="invariance")
            for number, (removed, label) in enumerate(_REMOVED.items()):
                style = theme.numbered_style(number, label) | {"linestyle": "", "markersize": 2.5}
                shift = 0.2 * (number - 1.5) * (removed != "shuffled")
                for axes, region in zip(others, regions, strict=True):
                    rows = own[(own.removed == removed) & (own.region == region)]
                    places = np.searchsorted(counts, rows.components) + shift
                    axes.vlines(places, rows.change_low, rows.change_high, color=style["color"], lw=0.8)
                    axes.plot(places, rows.change, **style)
                    figure.record(
                        rows, [*keys, "region"], ["change", "change_low", "change_high"], panel="change"
                    )
                left.plot(places, rows.flip_invariance_centred, **style)
                figure.record(rows, keys, ["flip_invariance_centred"], panel="invariance")
            for axes in others[1:]:
                axes.sharey(others[0])
            for axes, region in zip(others, regions, strict=True):
                axes.axhline(0, **theme.ZERO_LINE)
                axes.set(title=region_title(region), ylabel="change in AUROC")
                axes.autoscale(axis="y")
                if own.auroc.isna().all():
                    theme.say_empty(axes)
        for axes in grid.flat:
            theme.name_ticks(axes.xaxis, counts)
            axes.set_xlabel("components removed")
        theme.legend_below(figure, 3)


def plot_globalization(
    edits: pd.DataFrame, outputs: Iterable[str | Path], settings: FigureSettings | None = None
) -> None:
    """From `globalization.tsv`: for each backbone, what each edit gives back to the last block."""
    backbones, regions = edits.backbone.unique(), theme.shown_regions(edits, settings)
    title = "knn at the last block after an edit. Bars: 95% interval over patients."
    with theme.themed(outputs, title, edits.cohort.iloc[0], settings) as figure:
        grid = figure.grid(backbones, 1, (60, 40), sharex=True)
        for (axes,), backbone in zip(grid, backbones, strict=True):
            own = edits[edits.backbone == backbone]
            own = own[(own.edit != "none") | (own.block < own.block.max())]
            for region, style, shift in theme.region_styles(regions):
                rows = own[own.region == region]
                names = rows.edit.map(theme.spoken).where(
                    rows.edit != "none", "block " + rows.block.astype(str)
                )
                theme.forest(axes, names, rows.change, rows.change_low, rows.change_high, style, shift)
                figure.record(
                    rows, ["backbone", "edit", "block", "region"], ["change", "change_low", "change_high"]
                )
            if own.change.isna().all() and not axes.texts:
                theme.say_empty(axes)
            axes.set_xlabel("AUROC less that of the unedited last block")
        theme.legend_below(figure, 2)
