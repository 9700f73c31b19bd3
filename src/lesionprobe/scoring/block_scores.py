"""Score every block of a backbone, and the same patches without a model."""

from collections.abc import Iterable, Iterator, Mapping
from math import isqrt

import numpy as np
import pandas as pd

from lesionprobe.base.plugins import is_reference
from lesionprobe.files.shards import Shards, slice_keys
from lesionprobe.scoring.bank import Bank
from lesionprobe.scoring.built_in_scorers import Residual, built_in_makers, usable_rank
from lesionprobe.scoring.checked_search import Search
from lesionprobe.scoring.comparison import Comparison, by_block, nearest_wanted
from lesionprobe.scoring.described import INSIDE, PATCH_PIXELS, anatomy_control, control_arrays, unpadded
from lesionprobe.scoring.scorer import FOLDS, Maker, count_fits, maker_of, score_apart
from lesionprobe.scoring.scorer_names import (
    ATTENTION,
    BRIGHT,
    BUILT_IN_SCORERS,
    CENTRE,
    DARK,
    DEFAULT_SCORERS,
    PIXELS,
    RANDOM,
    check_name,
    name_scorers,
)
from lesionprobe.scoring.scores import Scores


def makers_of(
    scorers: Iterable[object] | Mapping[str, object], k: int, rank: int, search: Search
) -> dict[str, Maker]:
    """By its name in tables, what makes each scorer. A mapping gives the names."""
    built_in, makers = built_in_makers(k, rank, search), {}
    for name, entry in (scorers if isinstance(scorers, Mapping) else name_scorers(scorers)).items():
        check_name(name, entry)
        is_built_in = isinstance(entry, str) and not is_reference(entry)
        makers[name] = built_in[str(entry)] if is_built_in else maker_of(name, entry)
    return makers


def score_blocks(
    tokens: Shards,
    bank: Bank,
    slices: pd.DataFrame,
    k: int,
    rank: int,
    search: Search,
    scorers: Iterable[object] | Mapping[str, object] = DEFAULT_SCORERS,
    scorer_folds: int = FOLDS,
    attention: bool = True,
    wanted: np.ndarray | None = None,
    known: Scores | None = None,
) -> Scores:
    """Each of `scorers` at every block of a backbone, and its `attention` if it has any.

    Args:
        wanted: bool (slices, patches). Any other patch takes the score of the nearest of these.
        known: the same scorers' scores against the same bank. Its slices are not scored again.
    """
    depth, patches, _ = tokens.shape("tokens")
    makers = makers_of(scorers, k, rank, search)
    scores = Scores(slices, patches, search.checks)
    scores.notes += _notes(makers, tokens, bank, slices, scorer_folds)
    if attention and ATTENTION not in tokens:
        scores.notes.append("The encoder gives no class attention, so there are no `attention` rows.")

    def score(comparison: Comparison) -> Iterator[tuple[str, np.ndarray]]:
        return ((name, score_apart(name, make, comparison, scorer_folds)) for name, make in makers.items())

    # A user's scorer may not be safe in threads, and cannot have the name of a built-in one.
    blocks, built_in = range(1, depth + 1), makers.keys() <= set(BUILT_IN_SCORERS)
    old = np.isin(slice_keys(slices), slice_keys(known.slices) if known else [])
    earlier, new = known.of(slices[old]).maps if known else {}, None if wanted is None else wanted[~old]
    parts = [] if old.all() else [score]
    found = by_block(parts, tokens, bank, slices[~old], blocks, search, new, side_by_side=built_in)
    for block in blocks:
        for name in makers:
            values = np.empty((len(slices), patches), np.float32)
            values[old], values[~old] = earlier.get((name, block), np.nan), found[block].get(name, np.nan)
            scores.add(name, block, values)
        if attention and ATTENTION in tokens:
            scores.add(ATTENTION, block, tokens.read(ATTENTION, slices, block - 1))
    scores.put_first([*makers, ATTENTION])
    return scores


def _notes(
    makers: Mapping[str, Maker], tokens: Shards, bank: Bank, slices: pd.DataFrame, folds: int
) -> Iterator[str]:
    patients = np.unique(bank.patients)
    for name, make in makers.items():
        count, scorer = count_fits(make, folds), make()
        if count and count < len(patients) and slices.patient.isin(patients).any():
            yield f"`{name}` left the bank's {len(patients)} patients out in {count} groups, not one by one."
        if isinstance(scorer, Residual):
            widths = [tokens.width(layer) for layer in range(tokens.shape("tokens")[0])]
            for width in sorted({width for width in widths if width <= scorer.rank}):
                yield f"In blocks of width {width}, `{name}` has rank {usable_rank(scorer.rank, width)}."


def score_controls(
    plain: Shards, bank: Bank, slices: pd.DataFrame, k: int, seed: int, search: Search
) -> Scores:
    """The scorers without a model, at block 0: chance, raw pixels, place, brightness and the anatomy's own.

    A slice that cannot have one of the anatomy's, such as an MR slice among chest CT, has NaN for it.
    """
    patches = plain.shape("tokens")[1]
    scores = Scores(slices, patches, search.checks)
    wanted = unpadded(plain, slices)
    scores.add(RANDOM, 0, np.random.default_rng(seed).random((len(slices), patches)))
    scores.add(
        PIXELS, 0, Comparison.read(plain, bank, slices, 0, search, wanted).knn(k)[nearest_wanted(wanted)]
    )
    for name, array in control_arrays(plain).items():
        scores.add(name, 0, plain.read(array, slices))
    inside = plain.read(INSIDE, slices)
    places = np.array(np.divmod(np.arange(patches), isqrt(patches)))
    centres = (inside @ places.T / inside.sum(axis=1, keepdims=True)).round(1)  # Ties then stay ties.
    scores.add(CENTRE, 0, -np.linalg.norm(places - centres[..., None], axis=1))
    # Padding is 0, and must not make a patch at the image's edge look dark.
    means = plain.read("tokens", slices)[..., : PATCH_PIXELS**2].mean(axis=2, dtype=np.float32)
    brightness = means / np.maximum(inside, 1e-6)
    scores.add(BRIGHT, 0, brightness)
    scores.add(DARK, 0, 1 - brightness)
    scores.bar = anatomy_control(plain)
    return scores
