"""One look for all figures: journal width, colour-blind-safe colours, and the cohort on each one's face."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure

WIDTH_INCHES = 7.2  # two columns of a journal page
PALETTE = sns.color_palette("colorblind", 10)
MARKERS = "osD^vP*X"
REGION_TITLES = {"all": "all patches", "body": "in the body", "lung": "in the lung", "organ": "in the organ"}

# Colour, line and marker each tell scorers apart, so that a print in grey can be read too.
SCORER_STYLES = {
    "knn": (PALETTE[0], "-", "o"),
    "residual": (PALETTE[1], "-", "s"),
    "attention": (PALETTE[2], "-", "^"),
    "implant": (PALETTE[3], "-", "D"),
    "knn_mirrored_masks": (PALETTE[7], "-", "x"),
    "lung_fraction": ("black", "--", ""),
    "blob": (PALETTE[4], "-.", ""),
    "pixel_knn": (PALETTE[5], (0, (5, 1)), ""),
    "random": (PALETTE[7], ":", ""),
}

_RC = {
    **sns.axes_style("ticks"),
    **sns.plotting_context("paper"),
    **dict.fromkeys(("font.size", "axes.labelsize", "axes.titlesize"), 8),
    **dict.fromkeys(("xtick.labelsize", "ytick.labelsize", "legend.fontsize"), 7),
    "axes.prop_cycle": mpl.cycler(color=PALETTE),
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
    colour, line, marker = SCORER_STYLES[scorer]
    return {"color": colour, "linestyle": line, "marker": marker, "label": scorer.replace("_", " ")}


def numbered_style(number: int, label: str) -> dict[str, Any]:
    return {"color": PALETTE[number % len(PALETTE)], "marker": MARKERS[number % len(MARKERS)], "label": label}


def legend_below(figure: Figure, columns: int = 4) -> None:
    entries = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        entries.update(zip(labels, handles, strict=True))
    if entries:
        figure.legend(entries.values(), entries.keys(), loc="outside lower center", ncols=columns)


def block_axis(axes: Axes, last: int) -> None:
    axes.set_xticks(range(1, last + 1, -(-last // 12)))
    axes.set_xlim(0.5, last + 0.5)


def say_empty(axes: Axes, text: str = "no labelled lesion\nto evaluate") -> None:
    axes.text(0.5, 0.5, text, ha="center", va="center", transform=axes.transAxes)
