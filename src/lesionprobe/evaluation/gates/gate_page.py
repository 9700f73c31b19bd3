"""The Gate 1 report, written from the tables."""

from collections.abc import Iterator

import pandas as pd

from lesionprobe.base.cohort_label import cohort_words
from lesionprobe.evaluation.gates.gate import candidates, corrected_level, verdict
from lesionprobe.files.markdown import Document, Heading, Part, Table, limits, number, with_interval

_CHOICES = {"last": "the last block", "label_free": "the label-free block"}


def gate_page(gate: pd.DataFrame, dice: pd.DataFrame, variants: pd.DataFrame) -> Document:
    regions = list(gate.region.unique())
    cases = gate.groupby(["backbone", "split", "block_choice"], sort=False)
    overview = [
        [backbone, split, _CHOICES[choice], *(verdict(rows[rows.region == region]) for region in regions)]
        for (backbone, split, choice), rows in cases
    ]
    tries = candidates(gate)
    parts: list[Part] = [
        f"Cohort: {cohort_words(gate.cohort.iloc[0])}.",
        f"A backbone passes when {' or '.join(f'`{name}`' for name in tries)} minus the last block's "
        f"`attention` has a {corrected_level(len(tries)):.1%} interval over patients above 0 under every "
        "seed. It fails when all those intervals are below 0, and is otherwise unresolved. That level is "
        "95%, corrected for the number of scorers that try. Region `all` decides, as in the paper; the "
        "others show how much of that is anatomy. There is no verdict without attention, or with lesions in "
        "fewer than two patients.",
        Table(["backbone", "split", "at", *regions], overview),
    ]
    for (backbone, split, choice), rows in cases:
        own = "backbone == @backbone & split == @split & block_choice == @choice"
        parts.append(
            Heading(f"{backbone}, {split}, {_CHOICES[choice]}: {verdict(rows[rows.region == 'all'])}")
        )
        parts += _section(rows, dice.query(own), variants.query(own))
    return Document("Gate 1", parts)


def _section(gate: pd.DataFrame, dice: pd.DataFrame, variants: pd.DataFrame) -> Iterator[Part]:
    everywhere = gate[gate.region == "all"]
    yield " ".join(_finding(scorer, everywhere[everywhere.scorer == scorer]) for scorer in candidates(gate))
    first = gate[gate.seed == gate.seed.iloc[0]]
    narrowest = first[first.region == first.region.iloc[-1]].set_index("scorer")
    overlap = dice[dice.region == "all"].pivot(index="scorer", columns="size", values="dice")
    yield (
        f"AUROC under seed {first.seed.iloc[0]}, with its interval over patients. Dice is the mean over "
        "seeds."
    )
    header = [
        "scorer",
        "block",
        "AUROC",
        "DeLong",
        "minus attention",
        "DeLong",
        f"AUROC in {first.region.iloc[-1]}",
    ]
    yield Table(
        [*header, "Dice, 1–3 patches", "Dice, more"],
        [
            [
                row.scorer,
                row.block or "–",
                with_interval(row.auroc, row.ci_low, row.ci_high),
                limits(row.delong_low, row.delong_high),
                with_interval(row.difference, row.difference_low, row.difference_high),
                limits(row.difference_delong_low, row.difference_delong_high),
                with_interval(*narrowest.loc[row.scorer, ["auroc", "ci_low", "ci_high"]]),
                *map(number, overlap.loc[row.scorer, ["small", "large"]]),
            ]
            for row in first[first.region == "all"].itertuples()
        ],
    )
    tried = variants[(variants.region == "all") & variants.auroc.notna()]
    if len(tried):
        best = tried.loc[tried.auroc.idxmax()]
        yield (
            f"The best of {len(tried)} exploratory variants is `{best.variant}` ({best.setting}), at "
            f"{with_interval(best.auroc, best.ci_low, best.ci_high)}. It was picked with the masks, so it "
            "counts for nothing at the gate."
        )


def _finding(scorer: str, rows: pd.DataFrame) -> str:
    if rows.corrected_low.isna().any():
        return f"`{scorer}` cannot be compared with attention."
    above, below = (rows.corrected_low > 0).sum(), (rows.corrected_high < 0).sum()
    return (
        f"`{scorer}` differs from attention by {rows.difference.mean():+.3f} on average; its corrected "
        f"interval is above 0 under {above} of {len(rows)} seeds, and below 0 under {below}."
    )
