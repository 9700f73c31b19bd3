"""The detector beside its controls."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from lesionprobe.figures import theme


def plot_detection(
    detection: pd.DataFrame,
    froc: pd.DataFrame,
    sizes: pd.DataFrame,
    outputs: Iterable[str | Path],
    noun: str = "nodule",
) -> None:
    """AUROC is drawn in the table's last region, which is the narrowest. `noun` is the word for a lesion."""
    first = detection.iloc[0]
    taught = f"from {first.labelled} outlined patients" if first.get("labelled") else "without annotation"
    title = f"{noun.capitalize()} detection {taught}. Bars and band: 95% interval over patients."
    with theme.themed(outputs, 6.2, title, first.cohort) as figure:
        (auroc, precision), (curve, by_size) = theme.panels(figure, 2, 2)
        region = detection.region.iloc[-1]
        narrow, whole = (detection[detection.region == name] for name in (region, "all"))
        where = "over all" if region == "all" else f"in the {region.replace('_', ' ')},"
        names = narrow.detector.str.replace("_", " ")
        theme.forest(auroc, names, narrow.auroc, narrow.ci_low, narrow.ci_high)
        theme.forest(precision, names, *(whole[f"average_precision{end}"] for end in ("", "_low", "_high")))
        auroc.set(xlabel=f"AUROC {where} 16 × 16 patches", xlim=(0, 1.02))
        precision.set(xlabel="average precision, all patches", xlim=(-0.02, 1))
        _draw_froc(curve, froc, narrow.set_index("detector").cpm)
        curve.set_title(f"{first.n_nodules} {noun}s in {first.n_scans} whole scans")
        _draw_sizes(by_size, sizes[sizes.false_positives == 1])
        for axes in (curve, by_size):
            axes.set(ylabel="sensitivity", ylim=(-0.03, 1.03))
            if not first.n_nodules:
                theme.say_empty(axes, f"no marked {noun} in a\nseries without gaps")
        theme.legend_below(figure)


def _style(detector: str, number: int) -> dict[str, Any]:
    known = "implant" if detector == "default" else detector
    style = theme.scorer_style(known) if known in theme.SCORER_STYLES else theme.numbered_style(number, known)
    return style | {"label": detector.replace("_", " "), "marker": style["marker"] or "."}


def _draw_froc(axes: Axes, froc: pd.DataFrame, cpm: pd.Series) -> None:
    for number, (name, rows) in enumerate(froc.groupby("detector", sort=False)):
        style = _style(name, number)
        style["label"] += f", CPM {cpm[name]:.2f}" if np.isfinite(cpm[name]) else ""
        places = np.log2(rows.false_positives)
        axes.plot(places, rows.sensitivity, **style)
        if name == "default":
            axes.fill_between(places, rows.ci_low, rows.ci_high, color=style["color"], alpha=0.15, lw=0)
    axes.set_xticks(places, [f"1/{1 / rate:g}" if rate < 1 else f"{rate:g}" for rate in rows.false_positives])
    axes.set_xlabel("false positives a scan")


def _draw_sizes(axes: Axes, sizes: pd.DataFrame) -> None:
    count = sizes.detector.nunique()
    for number, (name, rows) in enumerate(sizes.groupby("detector", sort=False)):
        style, places = _style(name, number), np.arange(len(rows)) + (number + 0.5) / count / 2 - 0.25
        axes.vlines(places, rows.ci_low, rows.ci_high, color=style["color"], linewidth=1)
        axes.plot(places, rows.sensitivity, color=style["color"], marker=style["marker"], linestyle="")
    rows = sizes[sizes.detector == "default"]
    axes.set_xticks(range(len(rows)), rows["size"] + "\n" + rows.n_nodules.map("n = {}".format))
    axes.set(title="at one false positive a scan", xlim=(-0.5, len(rows) - 0.5))
