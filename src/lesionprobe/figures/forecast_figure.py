"""The forest plot of the P³ audit."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from lesionprobe.figures import theme


def plot_contrasts(contrasts: pd.DataFrame, outputs: Iterable[str | Path]) -> None:
    """A panel for each region and model of `contrasts.tsv`."""
    first, names = contrasts.iloc[0], contrasts.contrast.unique()
    regions, models = contrasts.region.unique(), contrasts.model.unique()
    title = (
        f"P³ contrasts on the {first.partition} patients ({first.encoder}). Bars: 95% interval over patients."
    )
    with theme.themed(outputs, 1 + 1.5 * len(regions), title, first.cohort) as figure:
        grid = theme.panels(figure, len(regions), len(models), sharey=True)
        for row, region in zip(grid, regions, strict=True):
            for axes, model in zip(row, models, strict=True):
                own = contrasts[(contrasts.region == region) & (contrasts.model == model)]
                values = 1000 * own.set_index("contrast").reindex(names)[["estimate", "ci_low", "ci_high"]]
                theme.forest(
                    axes, values.index.str.replace("_", " "), values.estimate, values.ci_low, values.ci_high
                )
                axes.set_title(
                    f"{model}, {region} (n = {own.n.iloc[0]})",
                    fontweight="bold" if region == "core" else "normal",
                )
                axes.locator_params(axis="x", nbins=5)
        grid[-1, len(models) // 2].set_xlabel("rise in the latent's mean absolute error, in thousandths")
