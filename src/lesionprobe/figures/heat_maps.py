"""Scores by block, over the slices that they came from."""

from collections.abc import Iterable, Mapping, Sequence
from math import isqrt
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from lesionprobe.figures import theme
from lesionprobe.figures.settings import FigureSettings

_SHOWN_DEPTHS = (1 / 12, 2 / 12, 1 / 4, 1 / 2, 3 / 4, 1)
_COLOURS = "inferno"
_SIZE_MM = (17, None)
_ID_LETTERS = 32  # Longer ids differ at their end.


def best_block(curves: pd.DataFrame, backbone: str, scorer: str) -> int | None:
    """The peak in `curves.tsv` over all patches, for the first split. None where no lesion is labelled."""
    rows = theme.first_split(curves)
    peaks = rows.peak_block[(rows.backbone == backbone) & (rows.scorer == scorer) & (rows.region == "all")]
    return int(peaks.iloc[0]) if peaks.notna().any() else None


def plot_heat_maps(
    examples: Sequence[tuple[str, np.ndarray, np.ndarray]],
    maps: Mapping[int, np.ndarray],
    backbone: str,
    cohort: str,
    outputs: Iterable[str | Path],
    scorer: str = "knn",
    best: int | None = None,
    settings: FigureSettings | None = None,
) -> None:
    """`examples` are a patient, a square picture and its outline. `maps[block]` is (examples, patches).

    Padding is NaN there. It is not drawn, and takes no part in the colour scale. The block `best` is shown
    beside a fixed spread of depths.
    """
    spread = {max(round(share * max(maps)), 1) for share in _SHOWN_DEPTHS}
    shown = [None, *sorted(spread | ({best} if best else set()))]
    title = f"{scorer} of {backbone} by block. The outline is the lesion, where each patient's is largest."
    with theme.themed(outputs, title, cohort, settings) as figure:
        figure.lettered = False  # Its rows and columns have names.
        wide = figure.fitting(_SIZE_MM[0]) >= len(shown)  # A patient has a row, or else a column.
        shape = len(examples), len(shown)
        grid = figure.grid(*shape, _SIZE_MM) if wide else figure.grid(*shape[::-1], _SIZE_MM).T
        panels = []
        for number, (row, (patient, picture, outline)) in enumerate(zip(grid, examples, strict=True)):
            name = patient if len(patient) <= _ID_LETTERS else f"…{patient[1 - _ID_LETTERS :]}"
            for axes, block in zip(row, shown, strict=True):
                scores = maps[block][number] if block else None
                label = f"block {block}{' (best)' * (block == best)}" if block else "slice"
                axes.set(title=label if wide else name, ylabel=name if wide else label)
                limits = _draw_panel(axes, picture, outline, scores)
                panels.append((patient, block, bool(block and block == best), *limits, bool(outline.any())))
        table = pd.DataFrame(panels, columns=["patient", "block", "best", "lowest", "highest", "outlined"])
        figure.record(table, [], list(table), backbone=backbone, scorer=scorer)
        ((axes,),) = figure.grid(1, 1, (30, 2))
        axes.imshow(np.linspace(0, 1, 256)[None], cmap=_COLOURS, aspect="auto", extent=(0, 1, 0, 1))
        theme.name_ticks(axes.xaxis, ["lowest in\nthe panel", "highest in\nthe panel"])
        axes.set_yticks([])
        axes.spines[:].set_visible(False)


def _draw_panel(
    axes: Axes, picture: np.ndarray, outline: np.ndarray, scores: np.ndarray | None
) -> tuple[float, float]:
    """Returns the scores at the two ends of the colour scale."""
    # One extent for picture, scores and outline, so that they cannot drift apart.
    frame, limits = (0, 1, 1, 0), (np.nan, np.nan)
    laid: dict[str, Any] = {"extent": frame, "origin": "upper", "aspect": "auto"}
    axes.imshow(picture, cmap="gray", vmin=0, vmax=1, **laid)
    if scores is not None:
        heat = scores.reshape(isqrt(len(scores)), -1)
        limits = axes.imshow(heat, cmap=_COLOURS, alpha=0.6, interpolation="nearest", **laid).get_clim()
    theme.draw_outline(axes, outline, frame)
    axes.set(xticks=[], yticks=[])
    axes.spines[:].set_visible(False)
    return limits
