"""A figure of a given width, whose panels wrap to fit it and whose height follows from them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import ceil
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Text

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
    heading: list[Text]


class Page(Figure):
    """Holds the panels, and the table of what they show. `theme.themed` makes and saves one."""

    def __init__(self, width_mm: float, height: float | None = None) -> None:
        """`height` is in inches, for a caller who places axes with matplotlib's own layout."""
        inches = width_mm / MM_PER_INCH
        # A whole number of pixels, so that a PNG has the width too. Agg rounds down.
        dpi = (ceil(inches * _DPI) + 1e-6) / inches
        layout: Any = "constrained" if height else "none"
        super().__init__((inches, height or 1), dpi, layout=layout)
        self.ruler: RendererBase = FigureCanvasAgg(self).get_renderer()
        self._scale = mpl.rcParams["font.size"] / FONT_SIZE
        self._width_mm, self._mm = width_mm, self._scale * dpi / MM_PER_INCH
        self.room = self.bbox.width - 2 * _EDGE_MM * self._mm  # in pixels
        self._grids: list[list[_Line]] = []
        self._points: list[pd.DataFrame] = []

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
                grid[row, column] = self.add_axes(
                    (0, 0, 1 / across, 1),
                    sharex=grid[0, column] if sharex else None,
                    sharey=grid[0, 0] if sharey else None,
                )
            for start in range(0, columns, across):
                texts = self._heading(heading) if heading and not start else []
                lines.append(_Line(list(grid[row, start : start + across]), height, texts))
        self._grids.append(lines)
        return grid

    def _heading(self, heading: str) -> list[Text]:
        """Its first line is bold, and any others are a note in small type."""
        name, *notes = heading.split("\n")
        left, small = _EDGE_MM * self._mm / self.bbox.width, mpl.rcParams["legend.fontsize"]
        texts = [self.text(left, 0, name, va="top", weight="bold")]
        return texts + [self.text(left, 0, note, va="top", size=small) for note in notes]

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

    def arrange(self, title: Text) -> None:
        """Fits the text and stacks `title`, the grids and the legend. Call it once, when all is drawn."""
        text_fit.wrap(title, self.room, self.ruler)
        if not self._grids:
            return
        for lines in self._grids:
            _drop_repeats(lines)
            self._fit(lines)
        gap, edge = _GAP_MM * self._mm, _EDGE_MM * self._mm
        depth = edge + title.get_window_extent(self.ruler).height + gap
        texts = [(title, edge)]
        tops: list[tuple[Axes, float, float]] = []
        for number, line in (one for lines in self._grids for one in enumerate(lines)):
            depth += gap if number or not tops else 2 * gap
            for text in line.heading:
                text_fit.wrap(text, self.room, self.ruler)
                texts.append((text, depth))
                depth += text.get_window_extent(self.ruler).height + gap / 2
            _, below, _, above = np.max([self._overhang(axes) for axes in line.panels], axis=0)
            tops += [(axes, depth + above, axes.bbox.height) for axes in line.panels]
            depth += above + line.panels[0].bbox.height + below
        total = depth + edge + sum(own.get_window_extent(self.ruler).height + gap for own in self.legends)
        self.set_figheight(total / self.dpi)
        for text, top in texts:
            text.set_y(1 - top / total)
        for axes, top, height in tops:
            box = axes.get_position(original=True)
            axes.set_position((box.x0, 1 - (top + height) / total, box.width, height / total))

    def _fit(self, lines: list[_Line]) -> None:
        """Gives each panel its size. Widths and labels depend on each other, so it takes two rounds."""
        gap = _GAP_MM * self._mm
        for line in lines:
            for axes in line.panels:
                if text_fit.has_names(axes.yaxis) and line.height and (labels := axes.get_yticklabels()):
                    text_fit.wrap_names(axes.yaxis, 0.36 * self.room, self.ruler)
                    tallest = max(own.get_window_extent(self.ruler).height for own in axes.get_yticklabels())
                    line.height = max(line.height, len(labels) * (tallest + gap / 3))
        width = self.room / len(lines[0].panels) - 2 * gap
        self._place(lines, [0] * len(lines[0].panels), width)
        for last in (False, True):
            for axes in (axes for line in lines for axes in line.panels):
                text_fit.wrap(axes.yaxis.label, axes.bbox.height + gap / 2, self.ruler)
                if last:
                    text_fit.space_x_ticks(axes, self.ruler)
            self._spread(lines)
        for axes in (axes for line in lines for axes in line.panels):
            for text in axes.get_children():
                if isinstance(text, Text):
                    text_fit.wrap(text, axes.bbox.width + gap / 2, self.ruler)
            text_fit.wrap(axes.xaxis.label, axes.bbox.width + gap / 2, self.ruler)

    def _spread(self, lines: list[_Line]) -> None:
        """Shares out the width that the labels beside each column leave."""
        across, gap = len(lines[0].panels), _GAP_MM * self._mm
        sides = np.zeros((across, 2))
        for line in lines:
            for column, axes in enumerate(line.panels):
                sides[column] = np.maximum(sides[column], self._overhang(axes)[::2])
        width = (self.room - sides.sum() - gap * (across - 1)) / across
        if width < 6 * self._mm:
            raise InputError(
                f"The labels leave no room for the panels in {self._width_mm:g} mm. Raise figures.width_mm, "
                "or lower figures.font_size."
            )
        taken = np.cumsum([_EDGE_MM * self._mm, *(sides.sum(axis=1) + width + gap)])
        self._place(lines, taken[:-1] + sides[:, 0], width)

    def _place(self, lines: list[_Line], lefts: Sequence[float] | np.ndarray, width: float) -> None:
        for line in lines:
            for axes, left in zip(line.panels, lefts, strict=False):
                box = np.array([left, 0, width, line.height or width]) / np.tile(self.bbox.size, 2)
                axes.set_position(tuple(box))

    def _overhang(self, axes: Axes) -> np.ndarray:
        """How many pixels the labels reach to the left, below, to the right and above."""
        box = axes.get_tightbbox(self.ruler, bbox_extra_artists=[], for_layout_only=True)
        assert box is not None
        return np.subtract(box.extents, axes.bbox.extents) * [-1, -1, 1, 1]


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
