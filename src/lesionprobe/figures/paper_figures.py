"""Figures 1 and 6 of "Where Lesions Live", redrawn from a study, beside the paper's own values."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from lesionprobe.base.errors import InputError
from lesionprobe.figures import theme
from lesionprobe.figures.page import Page
from lesionprobe.figures.settings import FigureSettings

_KEY = "Open marks: the paper's values, on LIDC-IDRI. Bands and bars: 95% interval over patients."
_OPEN: dict[str, Any] = {"linestyle": "", "markerfacecolor": "none", "markersize": 6, "label": ""}


def plot_paper_depth(
    depth: pd.DataFrame,
    paper: pd.DataFrame,
    outputs: Iterable[str | Path],
    settings: FigureSettings | None = None,
) -> None:
    """Figure 1: a panel for each backbone of `depth.tsv` or of `paper`, which is the `paper_points`."""
    curves, control = _curves(depth)
    styles = _styles(curves, paper)
    title = f"The paper's Figure 1: AUROC of knn by block, over all patches. {_KEY}"
    with theme.themed(outputs, title, depth.cohort.iloc[0], settings) as figure:
        (row,) = figure.grid(1, len(styles), (28, 42), sharey=True)
        for axes, (backbone, style) in zip(row, styles.items(), strict=True):
            _draw_curves(figure, axes, curves, paper, {backbone: style | {"label": ""}}, control)
            axes.set_title(backbone + "\n(not run)" * (backbone not in set(curves.backbone)))
        theme.legend_below(figure, 3)


def plot_paper_objectives(
    depth: pd.DataFrame,
    coupling: pd.DataFrame,
    paper: pd.DataFrame,
    outputs: Iterable[str | Path],
    settings: FigureSettings | None = None,
) -> None:
    """Figure 6: all backbones' curves in one panel, and each one's ρ from `cross_objective.tsv`."""
    curves, control = _curves(depth)
    rhos = theme.first_split(coupling).query("measure == 'flip_invariance' & region == 'all'")
    styles = {name: own for name, own in _styles(curves, paper).items() if name in set(rhos.backbone)}
    title = f"The paper's Figure 6: the training objectives side by side. {_KEY}"
    with theme.themed(outputs, title, depth.cohort.iloc[0], settings) as figure:
        left, right = figure.pair(55)
        _draw_curves(figure, left, curves, paper, styles, control)
        for place, (backbone, style) in enumerate(styles.items()):
            ours = rhos[rhos.backbone == backbone]
            theirs = paper[(paper.backbone == backbone) & paper.rho.notna()]
            right.hlines(place, ours.ci_low, ours.ci_high, color=style["color"])
            right.plot(ours.rho, [place], color=style["color"], marker=style["marker"])
            right.plot(theirs.rho, np.full(len(theirs), place), **style | _OPEN)
            figure.record(ours, ["backbone"], ["rho", "ci_low", "ci_high"], source="study")
            figure.record(theirs, ["backbone"], ["rho"], source="paper")
        right.set_xticks([-1, -0.5, 0, 0.5, 1])
        right.axvline(0, **theme.ZERO_LINE)
        theme.name_ticks(right.yaxis, styles)
        right.set(
            xlim=(-1.05, 1.05), ylim=(len(styles) - 0.5, -0.5), xlabel="ρ of AUROC with flip invariance"
        )
        theme.legend_below(figure, 3)


def _curves(depth: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The rows of `knn`, and that of the strongest control."""
    rows = theme.first_split(depth).query("region == 'all'")
    if theme.first_scorer(rows) != "knn":
        raise InputError("The paper's figures are of the scorer knn. Put it first in depth.scorers.")
    return rows[rows.scorer == "knn"], theme.strongest_control(rows, "all")


def _styles(curves: pd.DataFrame, paper: pd.DataFrame) -> dict[str, dict[str, Any]]:
    names = dict.fromkeys([*curves.backbone, *paper.backbone])
    return {name: theme.numbered_style(number, name) for number, name in enumerate(names)}


def _draw_curves(
    figure: Page,
    axes: Axes,
    curves: pd.DataFrame,
    paper: pd.DataFrame,
    styles: dict[str, dict[str, Any]],
    control: pd.DataFrame,
) -> None:
    for backbone, style in styles.items():
        ours = curves[curves.backbone == backbone]
        theirs = paper[(paper.backbone == backbone) & paper.auroc.notna()]
        axes.plot(ours.block, ours.auroc, markersize=2.3, **style)
        axes.fill_between(ours.block, ours.ci_low, ours.ci_high, color=style["color"], alpha=0.15, lw=0)
        axes.plot(theirs.block, theirs.auroc, **style | _OPEN)
        figure.record(ours, ["backbone", "block"], ["auroc", "ci_low", "ci_high"], source="study")
        figure.record(theirs, ["backbone", "block"], ["auroc"], source="paper")
    black = theme.colour("black")
    axes.plot([], [], "o", color=black, label="the paper", markerfacecolor="none", markersize=6)
    for row in control.itertuples():
        axes.axhline(row.auroc, color=black, ls="--", lw=0.8, label=f"control: {theme.spoken(row.scorer)}")
    figure.record(control, ["scorer"], ["auroc"], source="study")
    theme.block_axis(axes, int(max(curves.block.max(), paper.block.max())))
    axes.set(xlabel="block", ylabel="AUROC", ylim=(min(0.5, curves.auroc.min()) - 0.02, 1.01))
