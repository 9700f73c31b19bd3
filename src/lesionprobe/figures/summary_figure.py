"""The report's first figure: the backbones, the outlines and the forecast, each beside its controls."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import pandas as pd
from matplotlib.axes import Axes

from lesionprobe.figures import theme
from lesionprobe.figures.detection_figure import draw_froc
from lesionprobe.figures.label_curve_figure import draw_dice
from lesionprobe.figures.page import Page
from lesionprobe.figures.settings import FigureSettings
from lesionprobe.scoring.scorer_names import SUPERVISED, plain_name

_LOOK = FigureSettings(width_mm=140, font_size=9, title=False)
_AGAINST = {
    "patient": "another patient's scans",
    "prior": "the cohort's average",
    "change": "no earlier change",
    "anchor": "no network",
}


def plot_summary(tables: Mapping[str, pd.DataFrame], outputs: Iterable[str | Path]) -> bool:
    """From a study's tables by name. False, and nothing is written, if they judge nothing."""
    depth = "depth" in tables and bool(tables["depth"].auroc.notna().any())
    detected = "detection" in tables and bool(tables["detection"].dice.notna().any())
    contrasts = tables.get("contrasts_test", tables.get("contrasts"))
    if not (depth or detected or contrasts is not None):
        return False
    with theme.themed(outputs, "", "", _LOOK) as figure:
        row = figure.grid(1, depth + detected, (40, 42))[0] if depth or detected else []
        if contrasts is not None:
            _draw_forecast(figure.grid(1, 1, (60, 24))[0, 0], contrasts)
        if depth:
            _draw_backbones(figure, row[0], theme.first_split(tables["depth"]).query("region == 'all'"))
        if detected and "hessian" in set(tables["detection"].detector):  # Small lesions are counted.
            draw_froc(figure, row[-1], tables["detection"], tables["froc"], ())
            row[-1].set(title="Lesions found")
            for line in row[-1].lines:
                line.set_label(line.get_label().partition(", CPM")[0])
        elif detected:
            draw_dice(figure, row[-1], tables["label_curve"], tables["detection"])
            row[-1].set(title="Outlines")
        theme.legend_below(figure, 2)
    return True


def _draw_forecast(axes: Axes, contrasts: pd.DataFrame) -> None:
    core = contrasts.query("model == 'complete' & region == 'core'").set_index("contrast")
    rows = 1000 * core.filter(list(_AGAINST), axis=0)[["estimate", "ci_low", "ci_high"]]
    theme.forest(axes, rows.index.map(_AGAINST), rows.estimate, rows.ci_low, rows.ci_high)
    axes.set(title="The forecast against one with", xlabel="its lower error, in thousandths")


def _draw_backbones(figure: Page, axes: Axes, depth: pd.DataFrame) -> None:
    lead, black = theme.first_scorer(depth), theme.colour("black")
    for number, (backbone, rows) in enumerate(depth[depth.block > 0].groupby("backbone", sort=False)):
        style = theme.numbered_style(number, f"{theme.spoken(backbone)}, without masks")
        own, taught = (rows[rows.scorer == name] for name in (lead, SUPERVISED))
        axes.plot(own.block, own.auroc, **style)
        axes.fill_between(own.block, own.ci_low, own.ci_high, color=style["color"], alpha=0.15, lw=0)
        axes.plot(taught.block, taught.auroc, color=style["color"], linestyle=":")
    if (depth.scorer == SUPERVISED).any():
        axes.plot([], [], ":", color=black, label="the same, taught by masks")
    for control in theme.strongest_control(depth, "all").itertuples():
        axes.axhline(control.auroc, color=black, ls="--", lw=0.8, label=plain_name(control.scorer))
    theme.block_axis(axes, depth.block.max())
    limits = theme.auroc_limits(depth[depth.scorer.isin([lead, SUPERVISED])])
    axes.set(
        title="Lesion against healthy",
        xlabel="block of the encoder",
        ylabel="AUROC (0.5 is chance)",
        ylim=limits,
    )
