"""ROC curves of Gate 1."""

from collections.abc import Iterable
from itertools import product
from pathlib import Path

import pandas as pd

from lesionprobe.figures import theme
from lesionprobe.figures.settings import FigureSettings
from lesionprobe.scoring.scorer_names import region_title

_CHOICES = {"last": "last", "label_free": "label-free"}


def plot_gate(
    roc: pd.DataFrame, outputs: Iterable[str | Path], settings: FigureSettings | None = None
) -> None:
    """From `roc.tsv`: a panel for each backbone, region and choice of block."""
    roc = theme.first_split(roc)
    backbones, cases = roc.backbone.unique(), list(product(theme.shown_regions(roc, settings), _CHOICES))
    title = f"Gate 1: ROC curves ({roc.split.iloc[0]}, first seed). Attention is always the last block's."
    with theme.themed(outputs, title, roc.cohort.iloc[0], settings) as figure:
        styles = theme.scorer_styles(roc)
        grid = figure.grid(backbones, len(cases), (28, 34), sharex=True, sharey=True)
        for row, backbone in zip(grid, backbones, strict=True):
            for axes, (region, choice) in zip(row, cases, strict=True):
                own = roc[(roc.backbone == backbone) & (roc.region == region) & (roc.block_choice == choice)]
                axes.set_title(f"{_CHOICES[choice]} block\u00a0{own.block.iloc[0]},\n{region_title(region)}")
                axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), xticks=[0, 0.5, 1], yticks=[0, 0.5, 1])
                axes.set(xlabel="false positive rate", ylabel="true positive rate")
                axes.xaxis.set_major_formatter("{x:g}")
                if own.true_positive_rate.isna().all():
                    theme.say_empty(axes)
                for scorer, curve in own.dropna(subset="true_positive_rate").groupby("scorer", sort=False):
                    style = styles[scorer] | {"linewidth": 1.2 if curve.block.iloc[0] else 0.8}
                    axes.plot(curve.false_positive_rate, curve.true_positive_rate, markevery=0.2, **style)
                keys = ["backbone", "region", "block_choice", "scorer", "block", "false_positive_rate"]
                figure.record(own, keys, ["true_positive_rate"])
        theme.legend_below(figure, 5)
