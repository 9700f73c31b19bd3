"""The detector beside its controls."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from lesionprobe.figures import theme
from lesionprobe.figures.page import Page
from lesionprobe.figures.settings import FigureSettings
from lesionprobe.scoring.scorer_names import DEFAULT, plain_name

Styles = dict[str, dict[str, Any]]
_INTERVAL = ["ci_low", "ci_high"]


def plot_detection(
    detection: pd.DataFrame,
    froc: pd.DataFrame,
    sizes: pd.DataFrame,
    outputs: Iterable[str | Path],
    noun: str = "nodule",
    settings: FigureSettings | None = None,
) -> None:
    """AUROC is drawn in the table's last region, which is the narrowest. `noun` is the word for a lesion."""
    first = detection.iloc[0]
    taught = f"from {first.labelled} outlined patients" if first.get("labelled") else "without annotation"
    title = f"{noun.capitalize()} detection {taught}. Bars and band: 95% interval over patients."
    with theme.themed(outputs, title, first.cohort, settings) as figure:
        ((auroc, precision),) = figure.grid(1, 2, (30, 30), sharey=True)
        curve, by_size = figure.pair(40)
        region = detection.region.iloc[-1]
        narrow, whole = (detection[detection.region == name] for name in (region, "all"))
        for axes, panel, rows, values in (
            (auroc, "auroc", narrow, ["auroc", *_INTERVAL]),
            (precision, "precision", whole, [f"average_precision{end}" for end in ("", "_low", "_high")]),
        ):
            theme.forest(axes, rows.detector.map(plain_name), *(rows[name] for name in values))
            figure.record(rows, ["detector", "region"], values, panel=panel)
        where = "over all" if region == "all" else f"in the {theme.spoken(region)},"
        auroc.set(xlabel=f"AUROC {where} 16\u00a0×\u00a016\u00a0patches", xlim=(0, 1.02))
        precision.set(xlabel="average precision, all patches", xlim=(-0.02, 1.02))
        styles = draw_froc(figure, curve, detection, froc, settings.curves if settings else ())
        curve.set_title(f"{first.n_nodules} {noun}s in {first.n_scans} whole images")
        _draw_sizes(
            figure, by_size, sizes[(sizes.false_positives == 1) & sizes.detector.isin(list(styles))], styles
        )
        by_size.set(ylabel="share found", ylim=(-0.03, 1.03))
        for axes in (curve, by_size):
            if not first.n_nodules:
                theme.say_empty(axes, f"no marked {noun} in a\nseries without gaps")
        theme.legend_below(figure)


def _styles(detectors: list[str]) -> Styles:
    """The detector looks like the scorer `implant`, which is fitted the same way."""
    names = ["implant" if name == DEFAULT else name for name in detectors]
    styles = theme.method_styles(names)
    return {
        own: styles[name] | {"label": plain_name(own)} for own, name in zip(detectors, names, strict=True)
    }


def draw_froc(
    figure: Page, axes: Axes, detection: pd.DataFrame, froc: pd.DataFrame, curves: Sequence[str]
) -> Styles:
    """The detector, with any of the `curves`, or else its strongest control. Gives the looks."""
    cpm, names = detection.drop_duplicates("detector").set_index("detector").cpm, list(froc.detector.unique())
    others = [name for name in curves if name in names] or cpm[names].drop(DEFAULT).nlargest(1).index
    styles = _styles(list(dict.fromkeys([DEFAULT, *others])))
    for name, rows in froc[froc.detector.isin(list(styles))].groupby("detector", sort=False):
        style, places = dict(styles[name]), np.log2(rows.false_positives)
        style["label"] += f", CPM {cpm[name]:.2f}" if np.isfinite(cpm[name]) else ""
        axes.plot(places, rows.sensitivity, zorder=3 if name == DEFAULT else 2, **style)
        band = _INTERVAL if name == DEFAULT else []
        if band:
            axes.fill_between(places, rows.ci_low, rows.ci_high, color=style["color"], alpha=0.15, lw=0)
        points = rows.assign(cpm=cpm[name])
        figure.record(points, ["detector", "false_positives"], ["sensitivity", *band, "cpm"], panel="froc")
    rates = [f"1/{1 / rate:g}" if rate < 1 else f"{rate:g}" for rate in rows.false_positives]
    theme.name_ticks(axes.xaxis, rates, places)
    axes.set(xlabel="false alarms an image", ylabel="share found", ylim=(-0.03, 1.03))
    return styles


def _draw_sizes(figure: Page, axes: Axes, sizes: pd.DataFrame, styles: Styles) -> None:
    """The classes are the table's. One that holds no lesion of this cohort is left out."""
    counts = sizes[sizes.detector == DEFAULT].set_index("size").n_nodules
    counts, detectors = counts[counts > 0], sizes.detector.unique()
    sizes = sizes[sizes["size"].isin(counts.index)]
    for number, name in enumerate(detectors):
        style, rows = styles[name], sizes[sizes.detector == name]
        places = counts.index.get_indexer(rows["size"]) + 0.7 * ((number + 0.5) / len(detectors) - 0.5)
        axes.vlines(places, rows.ci_low, rows.ci_high, color=style["color"], linewidth=0.8)
        axes.plot(places, rows.sensitivity, color=style["color"], marker=style["marker"], linestyle="")
    values = ["sensitivity", *_INTERVAL, "n_nodules"]
    figure.record(sizes, ["detector", "false_positives", "size"], values, panel="size")
    names = [f"{size.replace(' or more', '+')}\nn = {count}" for size, count in counts.items()]
    theme.name_ticks(axes.xaxis, names)
    axes.set(title="at one false alarm an image", xlim=(-0.5, max(len(counts), 1) - 0.5))
