"""One block's bank beside the tokens that are scored against it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Self

import numpy as np
import pandas as pd

from lesionprobe.base.hardware import pick_device
from lesionprobe.base.jobs import progress
from lesionprobe.base.workers import worker_count, workers
from lesionprobe.files.shards import Shards
from lesionprobe.scoring.bank import Bank
from lesionprobe.scoring.checked_search import Search
from lesionprobe.scoring.sampling import assign_folds
from lesionprobe.scoring.search.stream import is_card
from lesionprobe.scoring.streamed import HELD_VALUES, Tokens, select, stored_tokens
from lesionprobe.scoring.subspace import subspaces_by_patient


@dataclass(frozen=True)
class Comparison:
    """One block's bank and query tokens, (rows, width), each row with its patient.

    No method lets a query meet its own patient's tokens, so the same code serves both splits.
    """

    bank: Tokens
    bank_patients: np.ndarray
    queries: Tokens
    query_patients: np.ndarray
    search: Search

    @classmethod
    def read(cls, tokens: Shards, bank: Bank, slices: pd.DataFrame, block: int, search: Search) -> Self:
        """Block 0 is that of raw patches."""
        layer = max(block - 1, 0)
        return cls(
            stored_tokens(tokens, bank.slices, layer, bank.chosen),
            bank.patients,
            stored_tokens(tokens, slices, layer),
            np.repeat(slices.patient.to_numpy(str), tokens.shape("tokens")[1]),
            replace(search, block=block),
        )

    def subset(self, bank_rows: np.ndarray | slice, query_rows: np.ndarray) -> Self:
        bank = select(self.bank, bank_rows), self.bank_patients[bank_rows]
        queries = select(self.queries, query_rows), self.query_patients[query_rows]
        return type(self)(*bank, *queries, self.search)

    def grouped(self, count: int) -> Self:
        """The bank's patients in at most `count` groups, each of which is then left out as one."""
        fold_of = assign_folds(np.unique(self.bank_patients), count)
        bank, queries = (
            pd.Series(patients).map(fold_of).fillna(-1).to_numpy(int)
            for patients in (self.bank_patients, self.query_patients)
        )
        return replace(self, bank_patients=bank, query_patients=queries)

    def distances(self, k: int) -> np.ndarray:
        """To the k nearest bank tokens: (queries, k), ascending."""
        return self.search.distances(self.bank, self.bank_patients, self.queries, self.query_patients, k)

    def knn(self, k: int) -> np.ndarray:
        return self.distances(k).mean(axis=1)

    def residual(self, rank: int, centred: bool = False) -> np.ndarray:
        scores = np.empty(len(self.queries), dtype=np.float32)
        for rows, subspace in subspaces_by_patient(self.bank, self.bank_patients, self.query_patients, rank):
            scores[rows] = subspace.residual(self.queries[rows], centred)
        return scores


def by_block(
    parts: Sequence[Callable[[Comparison], Iterable[tuple[str, np.ndarray]]]],
    tokens: Shards,
    bank: Bank,
    slices: pd.DataFrame,
    blocks: Sequence[int],
    search: Search,
    *,
    side_by_side: bool = True,
) -> dict[int, dict[str, np.ndarray]]:
    """For each block, the named scores that the `parts` give for its comparison.

    If blocks are small, each part of each goes to a worker, so that no core waits while a block is read or
    its index is built.
    """
    _, patches, width = tokens.shape("tokens")
    small = (len(bank.patients) + len(slices) * patches) * width <= HELD_VALUES
    on_cpu, tasks = not is_card(pick_device(search.device)), list(product(blocks, parts))
    searches = [replace(search, checks=[]) for _ in tasks]  # Workers would add their checks in any order.

    def score(number: int) -> dict[str, np.ndarray]:
        block, part = tasks[number]
        return dict(part(Comparison.read(tokens, bank, slices, block, searches[number])))

    # Deep blocks take the longest to search, so they start first.
    order = sorted(range(len(tasks)), key=lambda number: -tasks[number][0])
    with workers(side_by_side and small and on_cpu and len(tasks) >= worker_count()) as pool:
        found = dict(zip(order, progress(pool.map(score, order), "scoring blocks", len(order)), strict=True))
    scores: dict[int, dict[str, np.ndarray]] = {block: {} for block in blocks}
    for number, (block, _) in enumerate(tasks):
        scores[block] |= found[number]
        search.checks.extend(searches[number].checks)
    return scores
