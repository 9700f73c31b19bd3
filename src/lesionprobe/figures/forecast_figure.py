"""The forest plot of the P³ audit."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from lesionprobe.figures import theme
from lesionprobe.figures.settings import FigureSettings

_VALUES = ["estimate", "ci_low", "ci_high"]


def plot_contrasts(
    contrasts: pd.DataFrame, outputs: Iterable[str | Path], settings: FigureSettings | None = None
) -> None:
    """A panel for each region and model of `contrasts.tsv`. It and its points are in thousandths."""
    first, names = contrasts.iloc[0], contrasts.contrast.unique()
    regions, models = contrasts.region.unique(), contrasts.model.unique()
    title = (
        f"P³ contrasts on the {first.partition} patients ({first.encoder}): the rise in the latent's mean "
        "absolute error. Bars: 95% interval over patients."
    )
    with theme.themed(outputs, title, first.cohort, settings) as figure:
        grid = figure.grid(regions, len(models), (22, 20), sharey=True)
        for row, region in zip(grid, regions, strict=True):
            for axes, model in zip(row, models, strict=True):
                own = contrasts[(contrasts.region == region) & (contrasts.model == model)]
                values = 1000 * own.set_index("contrast").reindex(names)[_VALUES]
                theme.forest(axes, map(theme.spoken, names), values.estimate, values.ci_low, values.ci_high)
                axes.set(title=f"{model} (n\u00a0=\u00a0{own.n.iloc[0]})", xlabel="rise, in thousandths")
                axes.locator_params(axis="x", nbins=5)
                axes.ticklabel_format(axis="x", style="plain")
                points = values.add_suffix("_thousandths")
                figure.record(points.reset_index(), ["contrast"], list(points), region=region, model=model)
