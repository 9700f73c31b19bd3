"""One look for all figures: journal width, colour-blind-safe colours, and the cohort on each one's face."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path
from typing import Any

import matplotlib as mpl
import matplotlib.style
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.font_manager import FontProperties
from matplotlib.rcsetup import cycler
from matplotlib.ticker import FixedFormatter

from lesionprobe.base.cohort_label import cohort_words
from lesionprobe.base.colours import TRUE_OUTLINE
from lesionprobe.base.errors import InputError
from lesionprobe.figures.page import FONT_SIZE, Page
from lesionprobe.figures.settings import FigureSettings, require_font
from lesionprobe.figures.text_fit import wrapped
from lesionprobe.scoring.scorer_names import MIRRORED_SUFFIX, plain_name, region_title

PALETTE = sns.color_palette("colorblind", 10)
MARKERS = "osD^vP*X"
ZERO_LINE: dict[str, Any] = {"color": "0.5", "linewidth": 0.6, "zorder": 0}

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
_SPARE_COLOURS = (
    *(PALETTE[9], PALETTE[2], "#882255", "#999933", "#332288", PALETTE[1], PALETTE[7], PALETTE[6]),
    *("#117733", PALETTE[5], "#661100", "#aa4499", PALETTE[8], PALETTE[4], "black"),
)
_SPARE_MARKERS = "vPX<>hps^d*o"
_SPARE_LINES = ("--", "-.", (0, (3, 1, 1, 1, 1, 1)))

# A user's style goes over these.
_RC = {
    **sns.axes_style("ticks"),
    **sns.plotting_context("paper"),
    **dict.fromkeys(("xtick.major.size", "ytick.major.size", "axes.labelpad"), 2.5),
    **dict.fromkeys(("xtick.major.pad", "ytick.major.pad"), 2),
    **dict.fromkeys(("xtick.major.width", "ytick.major.width", "axes.linewidth"), 0.7),
    "axes.prop_cycle": cycler(color=PALETTE),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlepad": 3.5,
    "axes.formatter.useoffset": False,
    "font.sans-serif": ["DejaVu Sans"],
    "legend.columnspacing": 1.2,
    "legend.frameon": False,
    "legend.labelspacing": 0.35,
    "lines.linewidth": 1.1,
    "lines.markersize": 3,
}
# These go over the style, because the width, plain text and the layout depend on them.
_FIXED_RC = {
    "axes.formatter.use_mathtext": False,
    "axes.titlelocation": "center",
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
    "savefig.bbox": "standard",
    "svg.fonttype": "none",  # text, and not its outlines
    "svg.hashsalt": "lesionprobe",  # or each file would get other ids
    "text.hinting": "no_hinting",  # so that text is as wide in a PNG as in a PDF
    "text.parse_math": False,  # a dollar sign in a user's text is a dollar sign
    "text.usetex": False,
}


@contextmanager
def themed(
    outputs: Iterable[str | Path], title: str, cohort: str, settings: FigureSettings | None = None
) -> Iterator[Page]:
    """An empty figure that is saved to each of `outputs` when the block ends. A `.tsv` gets its points.

    Add panels with `Page.grid`, and the figure is as tall as they need.

    Example:
        >>> with themed([], "A title", "a cohort", FigureSettings(width_mm=127)) as figure:
        ...     figure.grid(["a heading"], 3, (30, 20)).shape, float(figure.get_figwidth())
        ((1, 3), 5.0)
    """
    settings = settings or FigureSettings()
    names = {
        form(old): new
        for form in (region_title, plain_name, spoken, str)
        for old, new in settings.names.items()
    }
    with mpl.style.context([_RC, _text_sizes(FONT_SIZE)], after_reset=True):
        _apply(settings)
        figure = Page(settings.width_mm, names)
        if settings.title:
            figure.suptitle(f"{title}\nCohort: {cohort_words(cohort)}")
        yield figure
        figure.arrange()
        for path in map(Path, outputs):
            figure.save(path)


def _apply(settings: FigureSettings) -> None:
    """The style goes over our look, and a font or size that the settings name goes over the style."""
    if settings.style:
        mpl.style.use(str(Path(settings.style).expanduser()))
    rc: Any = mpl.rcParams
    ours = _text_sizes(FONT_SIZE)
    for key, size in _text_sizes(settings.font_size or rc["font.size"]).items():
        if settings.font_size or rc[key] == ours[key]:
            rc[key] = size
    if settings.font:
        rc["font.family"] = [settings.font]
    require_font(rc["font.family"], "figures.font")
    rc.update(_FIXED_RC)


def _text_sizes(size: float) -> dict[str, float]:
    """Small text is one point less, but is not taken below 6."""
    small = ("axes.titlesize", "axes.labelsize", "xtick.labelsize", "ytick.labelsize", "legend.fontsize")
    return {"font.size": size, "figure.titlesize": size, **dict.fromkeys(small, max(size - 1, min(size, 6)))}


def colour(own: Any) -> Any:
    """A colour of `PALETTE` becomes that place in the style's cycle, and black the colour of its text."""
    cycled = mpl.rcParams["axes.prop_cycle"].by_key().get("color", [])
    if cycled == mpl.rcParamsDefault["axes.prop_cycle"].by_key()["color"]:  # no style has chosen these
        return own
    if own in PALETTE[: len(cycled)]:
        return cycled[PALETTE.index(own)]
    return mpl.rcParams["text.color"] if own == "black" else own


def scorer_style(scorer: str) -> dict[str, Any]:
    """Of one of `SCORER_STYLES`."""
    return _style(scorer, *SCORER_STYLES[scorer])


def scorer_styles(table: pd.DataFrame) -> dict[str, dict[str, Any]]:
    """For each `scorer` of a table with a `block` column. One without a look of its own gets a spare one."""
    blocks = table.groupby("scorer", sort=False).block.max()
    return method_styles(list(blocks.index), flat=set(blocks.index[blocks == 0]))


def method_styles(names: Sequence[str], flat: Collection[str] = ()) -> dict[str, dict[str, Any]]:
    """A look for each name. One that `SCORER_STYLES` lacks gets a colour that no other of them has.

    Those in `flat` are level lines, and all others get a marker.

    Example:
        >>> styles = method_styles(["implant", "hessian"])
        >>> styles["implant"]["color"] == styles["hessian"]["color"]
        False
    """
    known = {
        name: SCORER_STYLES.get("knn_mirrored_masks" if name.endswith(MIRRORED_SUFFIX) else name)
        for name in names
    }
    taken = [own for own in known.values() if own]
    colours = cycle(spare for spare in _SPARE_COLOURS if all(spare != own[0] for own in taken))
    markers = cycle(spare for spare in _SPARE_MARKERS if all(spare != own[2] for own in taken))
    lines, styles = cycle(_SPARE_LINES), {}
    for name in names:
        hue, line, marker = known[name] or (next(colours), next(lines) if name in flat else "-", "")
        styles[name] = _style(name, hue, line, marker or ("" if name in flat else next(markers)))
    return styles


def _style(scorer: str, hue: Any, line: Any, marker: str) -> dict[str, Any]:
    return {"color": colour(hue), "linestyle": line, "marker": marker, "label": spoken(scorer)}


def spoken(name: str) -> str:
    """A method's name as a label. A legend would drop one that starts with an underscore."""
    return name.replace("_", " ").strip()


def first_scorer(table: pd.DataFrame) -> str:
    """The first of the config's scorers, which the figures follow."""
    return table.scorer[table.block > 0].iloc[0]


def strongest_control(depth: pd.DataFrame, region: str) -> pd.DataFrame:
    """Its row of `depth.tsv`, or no row without a lesion."""
    return depth[(depth.block == 0) & (depth.region == region)].dropna(subset="auroc").nlargest(1, "auroc")


def numbered_style(number: int, label: str) -> dict[str, Any]:
    hue = colour(PALETTE[number % len(PALETTE)])
    return {"color": hue, "marker": MARKERS[number % len(MARKERS)], "label": label}


def legend_below(figure: Page, columns: int = 4) -> None:
    """One legend for all panels, in as many of `columns` as fit."""
    entries: dict[str, Any] = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        entries.update(zip(labels, handles, strict=True))
    if not entries:
        return
    font = FontProperties(size=mpl.rcParams["legend.fontsize"])
    labels = [wrapped(figure.renamed(label), font, 0.8 * figure.room, figure.ruler) for label in entries]
    for count in range(min(columns, len(labels)), 0, -1):
        legend = figure.legend(list(entries.values()), labels, loc="outside lower center", ncols=count)
        if count == 1 or legend.get_window_extent().width <= figure.bbox.width:
            return
        legend.remove()


def name_ticks(axis: Axis, names: Iterable[Any], places: Iterable[float] | None = None) -> None:
    """A tick for each class, at `places` or from 0. Unlike numbers, none is left out to make room."""
    labels = [str(name) for name in names]
    axis.set_ticks(list(range(len(labels)) if places is None else places))
    axis.set_major_formatter(FixedFormatter(labels))


def block_axis(axes: Axes, last: int) -> None:
    axes.set_xticks(range(1, last + 1, -(-last // 12)))
    axes.set_xlim(0.5, last + 0.5)


def say_empty(axes: Axes, text: str = "no labelled lesion\nto evaluate") -> None:
    axes.text(0.5, 0.5, text, ha="center", va="center", transform=axes.transAxes, size=_small())


def _small() -> float | str:
    return mpl.rcParams["legend.fontsize"]


def first_split(table: pd.DataFrame) -> pd.DataFrame:
    """Figures show the first split of the config. The tables have all."""
    return table[table.split == table.split.iloc[0]]


def shown_regions(table: pd.DataFrame, settings: FigureSettings | None = None) -> list[str]:
    """Those that the `settings` name, or else `all` and the last one of the config."""
    regions = list(table.region.unique())
    if settings and settings.regions:
        return among(settings.regions, regions, "regions")
    return list(dict.fromkeys([regions[0], regions[-1]]))


def among(wanted: Sequence[str], present: Sequence[str], key: str) -> list[str]:
    """Those of the `wanted` that a figure has. For none, InputError names `figures.<key>`."""
    if not (found := [name for name in wanted if name in present]):
        raise InputError(f"figures.{key} names nothing that this figure has. It has {', '.join(present)}.")
    return found


def forest(
    axes: Axes,
    labels: Iterable[str],
    values: pd.Series,
    lows: pd.Series,
    highs: pd.Series,
    style: dict[str, Any] | None = None,
    shift: float = 0,
) -> None:
    """A labelled line for each estimate, from the top down. A second set takes a `style` and a `shift`."""
    places, style = np.arange(len(values)) + shift, style or numbered_style(0, "")
    axes.axvline(0, **ZERO_LINE)
    axes.hlines(places, lows, highs, color=style["color"], linewidth=1)
    axes.plot(values, places, linestyle="", **style)
    name_ticks(axes.yaxis, labels)
    axes.set_ylim(len(values) - 0.5, -0.5)
    if values.isna().all() and not shift:  # Of several sets, only the caller knows whether all are empty.
        say_empty(axes)


def region_styles(regions: Sequence[str]) -> list[tuple[str, dict[str, Any], float]]:
    """Each region with its look, and with its `shift` in a `forest` that holds them all."""
    return [
        (region, numbered_style(number, region_title(region)), 0.36 * (number - (len(regions) - 1) / 2))
        for number, region in enumerate(regions)
    ]


def draw_outline(axes: Axes, mask: np.ndarray, extent: tuple[float, float, float, float]) -> None:
    """The edge of a mask that lies as `imshow` would lay it over `extent`."""
    if mask.any():
        level = [float(mask.max()) / 2]
        axes.contour(
            mask[::-1],
            level,
            colors=[np.divide(TRUE_OUTLINE, 255)],
            linewidths=0.6,
            extent=extent,
            origin="lower",
        )
        axes.set(xlim=extent[:2], ylim=extent[2:])


def auroc_limits(depth: pd.DataFrame) -> tuple[float, float]:
    """Room for every curve of `depth.tsv`, and for the band of the first scorer.

    A control far below chance, as `dark` is where lesions are bright, falls outside.
    """
    band = depth.ci_low[depth.scorer == first_scorer(depth)]
    return pd.Series([0.45, depth.auroc[depth.block > 0].min(), band.min()]).min() - 0.03, 1.01
