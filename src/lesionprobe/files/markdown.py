"""The pages that a run writes as Markdown and shows in its report, and the numbers in them."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np


class Heading(NamedTuple):
    heading: str


class Table(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[object]]


Part = str | Heading | Table


class Document(NamedTuple):
    """A part that is text is a paragraph, in which backticks mark names from the tables."""

    title: str
    parts: Sequence[Part]

    def markdown(self) -> str:
        blocks = (
            part
            if isinstance(part, str)
            else f"## {part.heading}"
            if isinstance(part, Heading)
            else markdown_table(*part)
            for part in self.parts
        )
        return "\n\n".join([f"# {self.title}", *blocks]) + "\n"


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [[_text(cell) for cell in row] for row in (header, *rows)]
    lines.insert(1, ["---"] * len(header))
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def number(value: float) -> str:
    """Three decimals, or two digits where those would show little or nothing."""
    return "–" if not np.isfinite(value) else f"{value:#.2g}" if 0 < abs(value) < 0.005 else f"{value:.3f}"


def limits(low: float, high: float) -> str:
    return f"{number(low)} to {number(high)}" if np.isfinite(low) else "–"


def with_interval(value: float, low: float, high: float) -> str:
    return number(value) + (f" ({limits(low, high)})" if np.isfinite(low) else "")


def _text(cell: object) -> str:
    return re.sub(r"([\\`*\[\]<>|&]|\b_|_\b)", r"\\\1", " ".join(str(cell).split()))
