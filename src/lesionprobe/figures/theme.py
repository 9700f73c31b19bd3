"""One look for all figures: journal width, colour-blind-safe colours, and the cohort on each one's face."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import cycle, repeat
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lesionprobe.scoring.scorer_names import MIRRORED_SUFFIX

WIDTH_INCHES = 7.2  # two columns of a journal page
PALETTE = sns.color_palette("colorblind", 10)
MARKERS = "osD^vP*X"
ZERO_LINE: dict[str, Any] = {"color": "0.5", "linewidth": 0.6, "zorder": 0}
REGION_TITLES = {"all": "all patches", "body": "in the body", "lung": "in the lung", "organ": "in the organ"}

# Colour, line and marker each tell scorers apart, so that a print in grey can be read too.
SCORER_STYLES = {
    "knn": (PALETTE[0], "-", "o"),
    "residual": (PALETTE[1], "-", "s"),
    "attention": (PALETTE[2], "-", "^"),
    "implant": (PALETTE[3], "-", "D"),
    "supervised": ("#332288", "-", "*"),
    "knn_mirrored_masks": (PALETTE[7], "-", "x"),
    "lung_fraction": ("black", "--", ""),
    "blob": (PALETTE[4], "-.", ""),
    "pixel_knn": (PALETTE[5], (0, (5, 1)), ""),
    "random": (PALETTE[7], ":", ""),
    "centre": (PALETTE[9], (0, (3, 1, 1, 1, 1, 1)), ""),
    "position": ("#882255", "--", ""),
    "bright": ("#999933", "-.", ""),
    "dark": ("#117733", (0, (2, 1)), ""),
}
_SPARE_COLOURS = (PALETTE[9], PALETTE[8], PALETTE[6], "#882255", "#999933")
_SPARE_LINE_COLOURS = ("black", PALETTE[4], "#117733", "#882255")
_SPARE_LINES = ("--", "-.", (0, (3, 1, 1, 1, 1, 1)))

_RC = {
    **sns.axes_style("ticks"),
    **sns.plotting_context("paper"),
    **dict.fromkeys(("font.size", "axes.labelsize", "axes.titlesize"), 8),
    **dict.fromkeys(("xtick.labelsize", "ytick.labelsize", "legend.fontsize"), 7),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "font.sans-serif": ["DejaVu Sans"],
    "figure.titlesize": 8.5,
    "legend.frameon": False,
    "lines.linewidth": 1.1,
    "lines.markersize": 3,
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
    "text.parse_math": False,  # a dollar sign in a user's text is a dollar sign
}


@contextmanager
def themed(outputs: Iterable[str | Path], height: float, title: str, cohort: str) -> Iterator[Figure]:
    """An empty figure, `height` inches tall, that is saved to each of `outputs` when the block ends."""
    with mpl.rc_context(_RC):
        figure = Figure((WIDTH_INCHES, height), layout="constrained")
        figure.suptitle(f"{title}\nCohort: {cohort}", wrap=True)
        yield figure
        for path in map(Path, outputs):
            # Without a date, the same numbers give the same file.
            figure.savefig(path, dpi=300, metadata={"CreationDate": None} if path.suffix == ".pdf" else None)


def panels(figure: Figure, rows: int, columns: int, **options: Any) -> np.ndarray:
    """Axes (rows, columns)."""
    return figure.subplots(rows, columns, squeeze=False, **options)


def scorer_style(scorer: str) -> dict[str, Any]:
    """Of one of `SCORER_STYLES`."""
    return _style(scorer, *SCORER_STYLES[scorer])


def scorer_styles(table: pd.DataFrame) -> dict[str, dict[str, Any]]:
    """For each `scorer` of a table with a `block` column. One without a look of its own gets a spare one."""
    curves = zip(cycle(_SPARE_COLOURS), repeat("-"), cycle("vP*X<>h"))
    lines = zip(cycle(_SPARE_LINE_COLOURS), cycle(_SPARE_LINES), repeat(""))
    styles = {}
    for scorer, block in table.groupby("scorer", sort=False).block.max().items():
        known = SCORER_STYLES.get("knn_mirrored_masks" if scorer.endswith(MIRRORED_SUFFIX) else scorer)
        styles[scorer] = _style(scorer, *(known or next(curves if block else lines)))
    return styles


def _style(scorer: str, colour: Any, line: Any, marker: str) -> dict[str, Any]:
    return {"color": colour, "linestyle": line, "marker": marker, "label": scorer.replace("_", " ").strip()}


def first_scorer(table: pd.DataFrame) -> str:
    """The first of the config's scorers, which the figures follow."""
    return table.scorer[table.block > 0].iloc[0]


def region_title(region: str) -> str:
    return REGION_TITLES.get(region, f"in the {region.replace('_', ' ')}")


def numbered_style(number: int, label: str) -> dict[str, Any]:
    return {"color": PALETTE[number % len(PALETTE)], "marker": MARKERS[number % len(MARKERS)], "label": label}


def legend_below(figure: Figure, columns: int = 4) -> None:
    entries: dict[str, Any] = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        entries.update(zip(labels, handles, strict=True))
    if entries:
        figure.legend(list(entries.values()), list(entries), loc="outside lower center", ncols=columns)


def block_axis(axes: Axes, last: int) -> None:
    axes.set_xticks(range(1, last + 1, -(-last // 12)))
    axes.set_xlim(0.5, last + 0.5)


def say_empty(axes: Axes, text: str = "no labelled lesion\nto evaluate") -> None:
    axes.text(0.5, 0.5, text, ha="center", va="center", transform=axes.transAxes)


def first_split(table: pd.DataFrame) -> pd.DataFrame:
    """Figures show the first split of the config. The tables have all."""
    return table[table.split == table.split.iloc[0]]


def widest_and_narrowest(table: pd.DataFrame) -> list[str]:
    """The region `all`, and the last one of the config if there is another."""
    regions = table.region.unique()
    return list(dict.fromkeys([regions[0], regions[-1]]))


def forest(axes: Axes, labels: Iterable[str], values: pd.Series, lows: pd.Series, highs: pd.Series) -> None:
    """A labelled line for each estimate, from the top down."""
    places = np.arange(len(values))
    axes.axvline(0, **ZERO_LINE)
    axes.hlines(places, lows, highs, color=PALETTE[0], linewidth=1)
    axes.plot(values, places, "o", color=PALETTE[0])
    axes.set_yticks(places, list(labels))
    axes.set_ylim(len(values) - 0.5, -0.5)
    if values.isna().all():
        say_empty(axes)


def draw_outline(axes: Axes, mask: np.ndarray, extent: tuple[float, float, float, float]) -> None:
    """The edge of a mask that lies as `imshow` would lay it over `extent`."""
    if mask.any():
        level = [float(mask.max()) / 2]
        axes.contour(mask[::-1], level, colors="#00e5ff", linewidths=0.6, extent=extent, origin="lower")
        axes.set(xlim=extent[:2], ylim=extent[2:])


def auroc_limits(depth: pd.DataFrame) -> tuple[float, float]:
    """Room for every curve of `depth.tsv`, and for the band of the first scorer.

    A control far below chance, as `dark` is where lesions are bright, falls outside.
    """
    band = depth.ci_low[depth.scorer == first_scorer(depth)]
    return pd.Series([0.45, depth.auroc[depth.block > 0].min(), band.min()]).min() - 0.03, 1.01
