"""Which tokens are the rarest, and which lesions are lost when tokens are pruned."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from lesionprobe.figures import theme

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


def plot_pruning(pruning: pd.DataFrame, outputs: Iterable[str | Path]) -> None:
    """From `pruning.tsv`: small lesions, or all if none is small."""
    pruning = theme.first_split(pruning)
    size = "small" if pruning.n[pruning["size"] == "small"].any() else "any"
    pruning = pruning[pruning["size"] == size]
    backbones, shares = pruning.backbone.unique(), pruning.kept.unique()
    lesions = f"{pruning.n.iloc[0]} lesions{' of 1 to 3 patches' * (size == 'small')}"
    title = f"The share of {lesions} that lose every token. Bands: 95% interval over patients."
    with theme.themed(outputs, 1.3 + 1.4 * len(backbones), title, pruning.cohort.iloc[0]) as figure:
        grid = theme.panels(figure, len(backbones), len(shares), sharey=True)
        for row, backbone in zip(grid, backbones, strict=True):
            for axes, kept in zip(row, shares, strict=True):
                own = pruning[(pruning.backbone == backbone) & (pruning.kept == kept)]
                for policy, rows in own.groupby("policy", sort=False):
                    style = theme.numbered_style(list(_POLICIES).index(policy), _POLICIES[policy])
                    axes.plot(rows.block, rows.miss_rate, **style)
                    axes.fill_between(
                        rows.block, rows.ci_low, rows.ci_high, color=style["color"], alpha=0.1, lw=0
                    )
                theme.block_axis(axes, own.block.max())
                axes.set(title=f"{backbone}, {kept:.0%} kept", ylim=(-0.03, 1.03))
                if own.miss_rate.isna().all():
                    theme.say_empty(axes)
            row[0].set_ylabel("lesions lost")
        for axes in grid[-1]:
            axes.set_xlabel("block")
        theme.legend_below(figure)


def plot_rarest(rarest: pd.DataFrame, outputs: Iterable[str | Path]) -> None:
    """From `rarest.tsv`."""
    rarest = theme.first_split(rarest)
    first, backbones = rarest.iloc[0], rarest.backbone.unique()
    columns = min(len(backbones), 3)
    rows = -(-len(backbones) // columns)
    title = f"What the 1% of patches with the highest {first.scorer} score are, beside all patches."
    with theme.themed(outputs, 1.3 + 1.6 * rows, title, first.cohort) as figure:
        grid = theme.panels(figure, rows, columns, sharey=True)
        for axes in grid.flat[len(backbones) :]:
            axes.set_axis_off()
        for axes, backbone in zip(grid.flat, backbones, strict=False):
            own = rarest[rarest.backbone == backbone]
            blocks = own.block.unique()
            below = np.zeros(len(blocks) + 1)
            for kind, part in own.groupby("kind", sort=False):
                heights = np.nan_to_num([part.share_of_all.iloc[0], *part.share])
                label, colour = _KINDS[kind]
                axes.bar([-0.5, *blocks], heights, bottom=below, color=colour, label=label, lw=0)
                below += heights
            shown = blocks[:: -(-len(blocks) // 12)]
            axes.set_xticks([-0.5, *shown], ["all", *shown])
            axes.set(title=backbone, xlabel="block", ylim=(0, 1))
            if own.share.isna().all():
                theme.say_empty(axes)
        for axes in grid[:, 0]:
            axes.set_ylabel("share of patches")
        theme.legend_below(figure, 3)
