"""Other ways to score rarity, to see whether Gate 1 turns on the idea or on its details.

A variant is stored as the scorer `{variant}@{setting}`.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from lesionprobe.base.jobs import log
from lesionprobe.files.shards import Shards
from lesionprobe.scoring.bank import Bank
from lesionprobe.scoring.built_in_scorers import sparsest, usable_rank
from lesionprobe.scoring.checked_search import Search
from lesionprobe.scoring.comparison import Comparison, by_block
from lesionprobe.scoring.described import region_arrays, unpadded
from lesionprobe.scoring.sampling import assign_folds
from lesionprobe.scoring.scorer import FOLDS
from lesionprobe.scoring.scores import Scores
from lesionprobe.scoring.streamed import select
from lesionprobe.scoring.subspace import as_float32, fit_subspace, subspaces_by_patient

NEIGHBOURS = (1, 5, 10, 20, 50)
RANKS = (8, 16, 32, 64, 128, 256)
SPARSE_SHARES = (0.01, 0.05, 0.2)
SPARSE_RANKS = (8, 64)

Variants = Iterator[tuple[str, np.ndarray]]


def score_variants(
    tokens: Shards,
    plain: Shards,
    bank: Bank,
    slices: pd.DataFrame,
    blocks: Iterable[int],
    k: int,
    rank: int,
    search: Search,
    scorer_folds: int = FOLDS,
) -> Scores:
    """Every variant that the cohort is large enough for, at each of `blocks`."""
    depth, patches, _ = tokens.shape("tokens")
    scores, wanted = Scores(slices, patches, search.checks), unpadded(plain, slices)

    def subspaces(comparison: Comparison) -> Variants:
        own = usable_rank(rank, comparison.bank.shape[1])
        found = dict(sweep_ranks(comparison.grouped(scorer_folds), own))
        yield from found.items()
        yield from projection_energy(comparison, k)
        if "attention" in tokens:
            attention = tokens.read("attention", slices, depth - 1)[wanted]
            yield f"residual_x_attention@rank={own}", found[f"residual@rank={own}"] * attention

    def in_body(comparison: Comparison) -> Variants:
        # A slice without that region reads as NaN, and stays whole.
        of_bank, of_queries = (plain.read(body, rows) != 0 for rows in (bank.slices, slices))
        own = usable_rank(rank, comparison.bank.shape[1])
        return without_air(comparison, of_bank[bank.chosen], of_queries[wanted], k, own, scorer_folds)

    body = next(iter(region_arrays(plain).values()), "")  # the widest, such as the head
    parts = [sweep_neighbours, subspaces, *([in_body] if body else [])]
    for block, found in by_block(parts, tokens, bank, slices, sorted(set(blocks)), search, wanted).items():
        for name, values in found.items():
            scores.add(name, block, values)
    return scores


def sweep_neighbours(comparison: Comparison) -> Variants:
    counts = [k for k in NEIGHBOURS if k <= _fewest_others(comparison.bank_patients)]
    distances = comparison.distances(max(counts))
    for k in counts:
        yield f"knn@k={k}", distances[:, :k].mean(axis=1)


def sweep_ranks(comparison: Comparison, usual: int) -> Variants:
    limit = min(comparison.bank.shape[1], _fewest_others(comparison.bank_patients))
    ranks = sorted({usual, *(rank for rank in RANKS if rank < limit)})
    found: dict[str, np.ndarray] = defaultdict(lambda: np.empty(len(comparison.queries), np.float32))
    groups = comparison.bank_patients, comparison.query_patients
    for rows, subspace in subspaces_by_patient(comparison.bank, *groups, ranks[-1]):
        queries = as_float32(comparison.queries[rows])
        for rank in ranks:
            found[f"residual@rank={rank}"][rows] = subspace.truncated(rank).residual(queries)
        found[f"residual_centred@rank={usual}"][rows] = subspace.truncated(usual).residual(
            queries, centred=True
        )
    yield from found.items()


def without_air(
    comparison: Comparison,
    bank_in_body: np.ndarray,
    in_body: np.ndarray,
    k: int,
    rank: int,
    folds: int = FOLDS,
) -> Variants:
    """Air patches leave the bank.

    As queries they get the lowest score, so all variants share their patches.
    """
    kept = comparison.subset(bank_in_body, in_body)
    for name, values in (
        (f"knn_no_air@k={k}", kept.knn(k)),
        (f"residual_no_air@rank={rank}", kept.grouped(folds).residual(rank)),
    ):
        scores = np.zeros(len(in_body), np.float32)
        scores[in_body] = values
        yield name, scores


def projection_energy(comparison: Comparison, k: int) -> Variants:
    """‖Pz‖, where P projects on the leading components of the bank tokens that lie farthest from the rest.

    Which tokens are sparse depends on the whole bank, so a patient in the bank takes the subspace of the
    half of the patients that they are not in.
    """
    fold_of = assign_folds(comparison.bank_patients)
    bank_folds, query_folds = (
        pd.Series(patients).map(fold_of).to_numpy()
        for patients in (comparison.bank_patients, comparison.query_patients)
    )
    query_folds = np.nan_to_num(query_folds, nan=-1)
    parts = [
        (query_folds == fold, comparison.subset(bank_folds != fold, query_folds == fold))
        for fold in np.unique(query_folds)
    ]
    if any(len(set(part.bank_patients)) < 2 for _, part in parts):
        log.info("Projection energy is left out: the bank has too few patients.")
        return
    orders = [sparsest(part.bank, part.bank_patients, k, part.search) for _, part in parts]
    for share in SPARSE_SHARES:
        sparse = [
            select(part.bank, np.sort(order[: int(share * len(order))]))
            for (_, part), order in zip(parts, orders, strict=True)
        ]
        for rank in SPARSE_RANKS:
            if rank >= min(min(tokens.shape) for tokens in sparse):
                log.info(
                    "Projection energy at share %s and rank %d is left out: too few tokens.", share, rank
                )
                continue
            scores = np.empty(len(comparison.queries), np.float32)
            for (rows, part), tokens in zip(parts, sparse, strict=True):
                scores[rows] = fit_subspace(tokens, rank).energy(part.queries)
            yield f"projection_energy@share={share},rank={rank}", scores


def _fewest_others(bank_patients: np.ndarray) -> int:
    """A floor for the bank tokens that any query may use."""
    counts = np.unique(bank_patients, return_counts=True)[1]
    return int(counts.sum() - counts.max() * (len(counts) > 1))
