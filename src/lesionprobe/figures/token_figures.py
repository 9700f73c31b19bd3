"""Which tokens are the rarest, and which lesions are lost when tokens are pruned."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from lesionprobe.figures import theme
from lesionprobe.figures.settings import FigureSettings

_POLICIES = {
    "attention": "attention",
    "rarity": "rarity",
    "attention_floor": "attention, with a floor for rare tokens",
    "random": "random",
}
_KINDS = {
    "lesion": ("lesion", theme.PALETTE[3]),
    "outline": ("outline of the widest region", theme.PALETTE[0]),
    "outside": ("outside it", theme.PALETTE[9]),
    "edge": ("edge of the image", theme.PALETTE[4]),
    "border": ("border of dark and bright", theme.PALETTE[8]),
    "tissue": ("other tissue", "0.8"),
}


def plot_pruning(
    pruning: pd.DataFrame, outputs: Iterable[str | Path], settings: FigureSettings | None = None
) -> None:
    """From `pruning.tsv`: small lesions, or all if fewer than two are small."""
    pruning = theme.first_split(pruning)
    size = "small" if (pruning.n[pruning["size"] == "small"] > 1).any() else "any"
    pruning = pruning[pruning["size"] == size]
    backbones, shares = pruning.backbone.unique(), pruning.kept.unique()
    lesions = f"{pruning.n.iloc[0]} lesions{' of 1 to 3 patches' * (size == 'small')}"
    title = f"The share of {lesions} that lose every token. Bands: 95% interval over patients."
    with theme.themed(outputs, title, pruning.cohort.iloc[0], settings) as figure:
        grid = figure.grid(backbones, len(shares), (23, 28), sharey=True)
        for row, backbone in zip(grid, backbones, strict=True):
            for axes, kept in zip(row, shares, strict=True):
                own = pruning[(pruning.backbone == backbone) & (pruning.kept == kept)]
                for policy, rows in own.groupby("policy", sort=False):
                    style = theme.numbered_style(list(_POLICIES).index(policy), _POLICIES[policy])
                    axes.plot(rows.block, rows.miss_rate, markersize=2.3, **style)
                    axes.fill_between(
                        rows.block, rows.ci_low, rows.ci_high, color=style["color"], alpha=0.1, lw=0
                    )
                keys = ["backbone", "size", "kept", "policy", "block"]
                figure.record(own, keys, ["miss_rate", "ci_low", "ci_high"])
                theme.block_axis(axes, own.block.max())
                axes.set(title=f"{kept:.0%} kept", xlabel="block", ylabel="lesions lost", ylim=(-0.03, 1.03))
                if own.miss_rate.isna().all():
                    theme.say_empty(axes)
        theme.legend_below(figure)


def plot_rarest(
    rarest: pd.DataFrame, outputs: Iterable[str | Path], settings: FigureSettings | None = None
) -> None:
    """From `rarest.tsv`. Among the points, the bar of all patches has no block."""
    rarest = theme.first_split(rarest)
    first, backbones = rarest.iloc[0], rarest.backbone.unique()
    title = f"What the 1% of patches with the highest {first.scorer} score are, beside all patches."
    with theme.themed(outputs, title, first.cohort, settings) as figure:
        (row,) = figure.grid(1, len(backbones), (36, 30), sharey=True)
        for axes, backbone in zip(row, backbones, strict=True):
            own = rarest[rarest.backbone == backbone]
            blocks = own.block.unique()
            below = np.zeros(len(blocks) + 1)
            for kind, part in own.groupby("kind", sort=False):
                shares = [part.share_of_all.iloc[0], *part.share]
                heights, (label, colour) = np.nan_to_num(shares), _KINDS[kind]
                axes.bar([-1, *blocks], heights, bottom=below, color=theme.colour(colour), label=label, lw=0)
                below += heights
                points = pd.DataFrame({"block": [np.nan, *blocks], "share": shares})
                figure.record(points, ["block"], ["share"], backbone=backbone, kind=kind)
            axes.set_xticks([-1, *blocks[:: -(-len(blocks) // 6)]])
            axes.xaxis.set_major_formatter(lambda place, _: "all" if place < 0 else f"{place:g}")
            axes.set(title=backbone, xlabel="block", ylabel="share of patches", ylim=(0, 1))
            if own.share.isna().all():
                theme.say_empty(axes)
        theme.legend_below(figure, 3)
