"""One block's bank beside the tokens that are scored against it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from math import isqrt
from typing import Self

import numpy as np
import pandas as pd
from scipy import ndimage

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
    def read(
        cls,
        tokens: Shards,
        bank: Bank,
        slices: pd.DataFrame,
        block: int,
        search: Search,
        wanted: np.ndarray | None = None,
    ) -> Self:
        """Block 0 is that of raw patches. The queries are the `wanted` (slices, patches), or else all."""
        layer, counts = max(block - 1, 0), tokens.shape("tokens")[1] if wanted is None else wanted.sum(axis=1)
        return cls(
            stored_tokens(tokens, bank.slices, layer, bank.chosen),
            bank.patients,
            stored_tokens(tokens, slices, layer, wanted),
            np.repeat(slices.patient.to_numpy(str), counts),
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


def nearest_wanted(wanted: np.ndarray) -> np.ndarray:
    """For each of bool `wanted` (slices, patches), the nearest wanted patch of its slice, as a count of them.

    >>> nearest_wanted(np.array([[True, True, False, False]] * 2)).tolist()
    [[0, 1, 0, 1], [2, 3, 2, 3]]
    """
    side, numbers = isqrt(wanted.shape[1]), (wanted.cumsum() - 1).reshape(wanted.shape).clip(0)
    for row in np.flatnonzero(wanted.any(axis=1) & ~wanted.all(axis=1)):
        down, right = ndimage.distance_transform_edt(
            ~wanted[row].reshape(side, side), return_distances=False, return_indices=True
        )
        numbers[row] = numbers[row][(down * side + right).ravel()]
    return numbers


def fit_side_by_side(values: int, search: Search) -> bool:
    """Whether each worker may hold a comparison of that many values."""
    return values <= HELD_VALUES and not is_card(pick_device(search.device))


def by_block(
    parts: Sequence[Callable[[Comparison], Iterable[tuple[str, np.ndarray]]]],
    tokens: Shards,
    bank: Bank,
    slices: pd.DataFrame,
    blocks: Sequence[int],
    search: Search,
    wanted: np.ndarray | None = None,
    *,
    side_by_side: bool = True,
) -> dict[int, dict[str, np.ndarray]]:
    """For each block, the named scores (slices, patches) that the `parts` give for its comparison.

    Only the `wanted` patches are scored, and the others take the score of the `nearest_wanted`.
    If blocks are small, each part of each goes to a worker, so that no core waits while a block is read or
    its index is built.
    """
    _, patches, width = tokens.shape("tokens")
    wanted = np.ones((len(slices), patches), bool) if wanted is None else wanted
    rows, sources = len(bank.patients) + int(wanted.sum()), nearest_wanted(wanted)
    tasks = list(product(blocks, parts))
    searches = [replace(search, checks=[]) for _ in tasks]  # Workers would add their checks in any order.

    def score(number: int) -> dict[str, np.ndarray]:
        block, part = tasks[number]
        found = part(Comparison.read(tokens, bank, slices, block, searches[number], wanted))
        return {name: values[sources] for name, values in found}

    # Deep blocks take the longest to search, so they start first.
    order = sorted(range(len(tasks)), key=lambda number: -tasks[number][0])
    with workers(
        side_by_side and fit_side_by_side(rows * width, search) and len(tasks) >= worker_count()
    ) as pool:
        found = dict(zip(order, progress(pool.map(score, order), "scoring blocks", len(order)), strict=True))
    scores: dict[int, dict[str, np.ndarray]] = {block: {} for block in blocks}
    for number, (block, _) in enumerate(tasks):
        scores[block] |= found[number]
        search.checks.extend(searches[number].checks)
    return scores
