"""A figure of a given width, whose panels wrap to fit it and whose height follows from them."""

import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import ceil
from pathlib import Path
from string import ascii_lowercase
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.gridspec import SubplotSpec
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.ticker import FixedFormatter

from lesionprobe.base.errors import InputError
from lesionprobe.figures import text_fit
from lesionprobe.files.tables import write_table

MM_PER_INCH = 25.4
FONT_SIZE = 8  # Sizes in mm hold at this many points, and grow with the font.
_DPI = 300
_GAP_MM, _EDGE_MM, _AXIS_MM = 1.6, 1, 12
_NARROWEST_MM, _LOWEST_MM = 14, 20  # of a panel
_TALLEST_MM = 190  # of all panels on a printed page
# Without a date, the same numbers give the same file.
_SAVING: dict[str, dict[str, Any]] = {
    ".pdf": {"metadata": {"CreationDate": None}},
    ".svg": {"metadata": {"Date": None}},
    ".tiff": {"pil_kwargs": {"compression": "tiff_lzw"}},
}


@dataclass
class _Line:
    """Panels side by side, `height` pixels tall, or square if that is None."""

    panels: list[Axes]
    height: float | None
    heading: str


class Page(Figure):
    """Holds the panels, and the table of what they show. `theme.themed` makes and saves one."""

    def __init__(self, width_mm: float, names: Mapping[str, str] | None = None) -> None:
        """`names` has what is to be written in place of a word or a phrase."""
        inches = width_mm / MM_PER_INCH
        # A whole number of pixels, so that a PNG has the width too. Agg rounds down.
        dpi = (ceil(inches * _DPI) + 1e-6) / inches
        super().__init__((inches, 1), dpi)
        self.set_layout_engine("none")  # `arrange` runs one itself, and saving must not run it again.
        self.ruler: RendererBase = FigureCanvasAgg(self).get_renderer()
        self._scale = mpl.rcParams["font.size"] / FONT_SIZE
        self._width_mm, self._mm = width_mm, self._scale * dpi / MM_PER_INCH
        self.room = self.bbox.width - 2 * _EDGE_MM * self._mm  # in pixels
        self._grids: list[list[_Line]] = []
        self._points: list[pd.DataFrame] = []
        self._names, self.lettered = dict(names or {}), True

    def renamed(self, text: str) -> str:
        phrases = "|".join(map(re.escape, sorted(self._names, key=len, reverse=True)))
        return (
            re.sub(rf"(?<![\w-])({phrases})(?![\w-])", lambda one: self._names[one[0]], text)
            if phrases
            else text
        )

    def fitting(self, panel_mm: float) -> int:
        """How many panels of this width fit side by side."""
        return max(int((self._width_mm / self._scale - _AXIS_MM) // panel_mm), 1)

    def pair(self, height_mm: float) -> list[Axes]:
        """Two unlike panels: side by side if there is room, or else each with the whole width."""
        size = (60, height_mm)
        if self.fitting(size[0]) > 1:
            return list(self.grid(1, 2, size)[0])
        return [self.grid(1, 1, size)[0, 0] for _ in range(2)]

    def grid(
        self,
        rows: int | Sequence[str],
        columns: int,
        size_mm: tuple[float, float | None],
        sharex: bool = False,
        sharey: bool = False,
    ) -> np.ndarray:
        """Axes (rows, columns) below those so far. `rows` is their number, or a heading for each.

        `size_mm` is the least width that suits a panel, and its greatest height or None for a square. A row
        that is too wide wraps, unless narrower panels keep the figure on one page. Names on the y axis get
        the height that they need. `sharex` joins each column, and `sharey` all panels. Label every panel:
        what a neighbour repeats is dropped.
        """
        headings = [""] * rows if isinstance(rows, int) else list(rows)
        across, height_mm = self._wrapping(len(headings), columns, size_mm)
        height = height_mm * self._mm if size_mm[1] else None
        grid, lines = np.empty((len(headings), columns), object), []
        for row, heading in enumerate(headings):
            for column in range(columns):
                grid[row, column] = self.add_subplot(
                    1,
                    across,
                    1,
                    sharex=grid[0, column] if sharex else None,
                    sharey=grid[0, 0] if sharey else None,
                )
            for start in range(0, columns, across):
                lines.append(_Line(list(grid[row, start : start + across]), height, heading * (not start)))
        self._grids.append(lines)
        return grid

    def _wrapping(self, rows: int, columns: int, size_mm: tuple[float, float | None]) -> tuple[int, float]:
        """The number of panels in a line, and their height in mm."""
        even = sorted({ceil(columns / lines) for lines in range(1, columns + 1)})
        least = max(count for count in even if count <= self.fitting(size_mm[0]))
        for across in (count for count in even if least <= count <= max(self.fitting(_NARROWEST_MM), least)):
            width = (self._width_mm / self._scale - _AXIS_MM) / across
            height = min(max(width, _LOWEST_MM), size_mm[1] or width)
            if rows * ceil(columns / across) * (height + _AXIS_MM) * self._scale <= _TALLEST_MM:
                break
        return across, height

    def record(self, rows: pd.DataFrame, keys: Sequence[str], values: Sequence[str], **fixed: Any) -> None:
        """Adds drawn `rows` to the table of points. One whose first value is missing was not drawn."""
        own = rows.dropna(subset=values[0])[[*keys, *values]]
        self._points.append(own.assign(**fixed)[[*fixed, *own.columns]])

    def points(self) -> pd.DataFrame:
        """What `record` was given, with a cell empty where a column does not apply."""
        columns = list(dict.fromkeys(name for part in self._points for name in part.columns))
        rows = [row for part in self._points for row in part.to_dict("records")]
        return pd.DataFrame(rows, columns=columns)

    def save(self, path: Path) -> None:
        """In the format of the suffix. `.tsv` is the table of points."""
        if path.suffix == ".tsv":
            write_table(self.points(), path)
        elif path.suffix[1:].lower() in self.canvas.get_supported_filetypes():
            self.savefig(path, dpi=self.dpi, **_SAVING.get(path.suffix, {}))
        else:
            raise InputError(f"{path} does not end in the format of a picture, such as .png, .pdf or .svg.")

    def arrange(self) -> None:
        """Fits the text, and makes the figure as tall as its panels need. Call it once, when all is drawn.

        Matplotlib's constrained layout places the panels. It neither wraps text nor chooses a height.
        """
        for text in self.texts:
            text.set_text(self.renamed(text.get_text()))
            text_fit.wrap(text, self.room, self.ruler)
        cells = self.add_gridspec(len(self._grids), 1)
        for number, lines in enumerate(self._grids):
            _drop_repeats(lines)
            self._place(lines, cells[number])
        panels = [axes for lines in self._grids for line in lines for axes in line.panels]
        if self.lettered and 1 < len(panels) <= len(ascii_lowercase):
            for letter, axes in zip(ascii_lowercase, panels, strict=False):
                axes.title.set(text=f"({letter}) {axes.get_title()}".strip(), x=0, ha="left")
        edge, gap = (mm * self._mm / self.dpi for mm in (_EDGE_MM, _GAP_MM))
        engine = ConstrainedLayoutEngine(w_pad=(edge + gap) / 3, h_pad=(edge + gap) / 3, wspace=0, hspace=0)
        around = sum(
            own.get_window_extent(self.ruler).height + 2 * gap * self.dpi
            for own in (*self.texts, *self.legends)
        )
        # Labels and widths depend on each other, so it takes a few rounds, from a height that leaves room.
        heights = np.array(
            [
                sum((line.height or self.room / len(line.panels)) + 45 * self._mm for line in lines)
                for lines in self._grids
            ]
        )
        for turn in range(3):
            cells.set_height_ratios(heights)
            self.set_figheight((around + heights.sum()) / self.dpi)
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # It warns of panels without room, which is an error here.
                engine.execute(self)
            for number, lines in enumerate(self._grids):
                heights[number] += sum(
                    (line.height or line.panels[0].bbox.width) - line.panels[0].bbox.height for line in lines
                )
                for line in lines if turn < 2 else ():
                    self._fit(line, last=turn == 1)
        if any(axes.bbox.width < 6 * self._mm or _is_cut_off(axes) for axes in panels):
            raise InputError(
                f"The labels leave no room for the panels in {self._width_mm:g} mm. Raise figures.width_mm, "
                "or lower figures.font_size."
            )

    def _place(self, lines: list[_Line], cell: SubplotSpec) -> None:
        for line in lines:
            for axes in line.panels:
                for text in (axes.title, axes.xaxis.label, axes.yaxis.label):
                    text.set_text(self.renamed(text.get_text()))
                for formatter in (axis.get_major_formatter() for axis in (axes.xaxis, axes.yaxis)):
                    if isinstance(formatter, FixedFormatter):
                        formatter.seq = list(map(self.renamed, formatter.seq))
                if text_fit.has_names(axes.yaxis) and line.height and (labels := axes.get_yticklabels()):
                    text_fit.wrap_names(axes.yaxis, 0.36 * self.room, self.ruler)
                    tallest = max(own.get_window_extent(self.ruler).height for own in axes.get_yticklabels())
                    line.height = max(line.height, len(labels) * (tallest + _GAP_MM * self._mm / 3))
        ratios = [ratio for line in lines for ratio in [1e-3] * bool(line.heading) + [line.height or 1]]
        cells, row = cell.subgridspec(len(ratios), len(lines[0].panels), height_ratios=ratios), 0
        for line in lines:
            if line.heading:
                band = self.add_subplot(cells[row, :], frameon=False, xticks=[], yticks=[])
                text_fit.wrap(
                    band.set_title(self.renamed(line.heading), loc="left", weight="bold"),
                    0.6 * self.room,
                    self.ruler,
                )
                row += 1
            for column, axes in enumerate(line.panels):
                axes.set_subplotspec(cells[row, column])
            row += 1

    def _fit(self, line: _Line, last: bool) -> None:
        gap = _GAP_MM * self._mm / 2
        for axes in line.panels:
            text_fit.wrap(axes.yaxis.label, (line.height or axes.bbox.width) + gap, self.ruler)
            for text in (axes.title, axes.xaxis.label, *axes.texts):
                text_fit.wrap(text, axes.bbox.width + gap, self.ruler)
            if last:
                text_fit.space_x_ticks(axes, self.ruler)


def _is_cut_off(axes: Axes) -> bool:
    box = axes.get_tightbbox(for_layout_only=True)
    return box is not None and box.x0 < 0


def _drop_repeats(lines: list[_Line]) -> None:
    """Keeps the outermost of equal titles, axis labels and shared ticks."""
    stacked = [pair for one, other in pairwise(lines) for pair in zip(one.panels, other.panels, strict=False)]
    for upper, lower in stacked:
        if upper.get_xlabel() == lower.get_xlabel():
            upper.set_xlabel("")
        if upper.get_shared_x_axes().joined(upper, lower):
            upper.tick_params(labelbottom=False)
    for column in range(len(lines[0].panels)):
        top, *lower_ones = (line.panels[column] for line in lines if column < len(line.panels))
        if all(axes.get_title() == top.get_title() for axes in lower_ones):
            for axes in lower_ones:
                axes.set_title("")
    for left, right in (pair for line in lines for pair in reversed(list(pairwise(line.panels)))):
        if left.get_ylabel() == right.get_ylabel():
            right.set_ylabel("")
        if left.get_shared_y_axes().joined(left, right):
            right.tick_params(labelleft=False)
