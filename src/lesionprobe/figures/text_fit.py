"""Make text fit the room that it has, by measuring it. Text is wrapped, thinned or turned, never shrunk."""

import re
from itertools import pairwise

from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backend_bases import RendererBase
from matplotlib.font_manager import FontProperties
from matplotlib.text import Text
from matplotlib.ticker import FixedFormatter, FixedLocator


def wrapped(text: str, font: FontProperties, room: float, renderer: RendererBase) -> str:
    """In lines of at most `room` pixels. They break at a space, else after - _ or /, else anywhere."""

    def fits(line: str) -> bool:
        return renderer.get_text_width_height_descent(line.rstrip(), font, False)[0] <= room

    def pieces(whole: str, patterns: list[str]) -> list[str]:
        if not patterns or fits(whole):
            return [whole]
        return [piece for part in re.findall(patterns[0], whole) for piece in pieces(part, patterns[1:])]

    lines = []
    for paragraph in text.split("\n"):
        lines.append("")
        for piece in pieces(paragraph, [r"[^ ]+ *", r"[^-_/]*[-_/] *|[^-_/]+", r". *"]):
            if lines[-1] and not fits(lines[-1] + piece):
                lines.append("")
            lines[-1] += piece
    return "\n".join(line.rstrip() for line in lines)


def wrap(text: Text, room: float, renderer: RendererBase) -> None:
    """Wraps an artist's text to `room` pixels."""
    text.set_text(wrapped(text.get_text(), text.get_fontproperties(), room, renderer))


def has_names(axis: Axis) -> bool:
    """Whether the ticks name classes, of which none may be left out."""
    return isinstance(axis.get_major_formatter(), FixedFormatter)


def wrap_names(axis: Axis, room: float, renderer: RendererBase) -> None:
    """Wraps the labels of an axis that `has_names` to `room` pixels."""
    formatter, font = axis.get_major_formatter(), axis.get_major_ticks(1)[0].label1.get_fontproperties()
    assert isinstance(formatter, FixedFormatter)
    formatter.seq = [wrapped(name, font, room, renderer) for name in formatter.seq]


def space_x_ticks(axes: Axes, renderer: RendererBase) -> None:
    """Where labels would touch, numbers are thinned and names are turned upright."""
    low, high = sorted(axes.get_xlim())
    low, high = (
        low - 1e-9 * (high - low),
        high + 1e-9 * (high - low),
    )  # A tick at an end may be rounded off it.
    labels = [label for label in axes.get_xticklabels() if low <= label.get_position()[0] <= high]
    if len(labels) < 2:
        return
    boxes = [label.get_window_extent(renderer) for label in labels]
    gap = renderer.points_to_pixels(0.4 * labels[0].get_fontproperties().get_size_in_points())
    for step in range(1, 2 if has_names(axes.xaxis) else len(labels)):
        if all(left.x1 + gap <= right.x0 for left, right in pairwise(boxes[::step])):
            if not has_names(axes.xaxis):
                places = [label.get_position()[0] for label in labels]
                first = places.index(0) % step if 0 in places else 0
                kept = places[first::step] if len(places[first::step]) > 1 else places[::step]
                axes.xaxis.set_major_locator(FixedLocator(kept))
            return
    axes.tick_params(axis="x", labelrotation=90)
