"""Pieces of the Markdown pages that a run writes."""

import re
from collections.abc import Iterable, Sequence

import numpy as np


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
