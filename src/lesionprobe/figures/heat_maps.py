"""Scores by block, over the slices that they came from."""

from collections.abc import Iterable, Mapping, Sequence
from math import isqrt
from pathlib import Path

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize

from lesionprobe.figures import theme

_SHOWN_DEPTHS = (1 / 12, 2 / 12, 1 / 4, 1 / 2, 3 / 4, 1)
_COLOURS = "inferno"


def plot_heat_maps(
    examples: Sequence[tuple[str, np.ndarray, np.ndarray]],
    maps: Mapping[int, np.ndarray],
    backbone: str,
    cohort: str,
    outputs: Iterable[str | Path],
    scorer: str = "knn",
) -> None:
    """`examples` are a patient, a square picture and its outline. `maps[block]` is (examples, patches).

    Padding is NaN there. It is not drawn, and takes no part in the colour scale.
    """
    blocks = sorted({max(round(share * max(maps)), 1) for share in _SHOWN_DEPTHS})
    side = theme.WIDTH_INCHES / (len(blocks) + 1.3)
    title = (
        f"{scorer} of {backbone} by block. The outline is the lesion; each patient's largest lesion slice is "
        "shown."
    )
    with theme.themed(outputs, 1.15 + side * len(examples), title, cohort) as figure:
        grid = theme.panels(figure, len(examples), 1 + len(blocks), subplot_kw={"xticks": [], "yticks": []})
        for number, (row, (patient, picture, outline)) in enumerate(zip(grid, examples, strict=True)):
            # One extent for picture, scores and outline, so that they cannot drift apart.
            frame = (0, 1, 1, 0)
            for axes, block in zip(row, [None, *blocks], strict=True):
                axes.imshow(picture, cmap="gray", vmin=0, vmax=1, extent=frame)
                if block:
                    scores = maps[block][number]
                    heat = scores.reshape(isqrt(len(scores)), -1)
                    axes.imshow(heat, cmap=_COLOURS, alpha=0.6, extent=frame, interpolation="nearest")
                theme.draw_outline(axes, outline, frame)
                axes.spines[:].set_visible(False)
                if number == 0:
                    axes.set_title(f"block {block}" if block else "slice")
            row[0].set_ylabel(patient[-18:], fontsize=6.5)
        scale = ScalarMappable(Normalize(0, 1), _COLOURS)
        bar = figure.colorbar(
            scale, ax=grid, location="bottom", shrink=0.4, aspect=30, pad=0.02, ticks=[0, 1]
        )
        bar.set_ticklabels(["lowest in the panel", "highest in the panel"])
