"""The scorers of the depth study. A higher score means more likely a lesion."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from lesionprobe.base.jobs import log, progress
from lesionprobe.files.shards import Shards
from lesionprobe.scoring.bank import Bank
from lesionprobe.scoring.checked_search import Search
from lesionprobe.scoring.scores import Scores
from lesionprobe.scoring.streamed import Tokens, select, stored_tokens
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

    def distances(self, k: int) -> np.ndarray:
        """To the k nearest bank tokens: (queries, k), ascending."""
        return self.search.distances(self.bank, self.bank_patients, self.queries, self.query_patients, k)

    def knn(self, k: int) -> np.ndarray:
        return self.distances(k).mean(axis=1)

    def residual(self, rank: int) -> np.ndarray:
        scores = np.empty(len(self.queries), dtype=np.float32)
        for rows, subspace in subspaces_by_patient(self.bank, self.bank_patients, self.query_patients, rank):
            scores[rows] = subspace.residual(self.queries[rows])
        return scores


def score_blocks(
    tokens: Shards, bank: Bank, slices: pd.DataFrame, k: int, rank: int, search: Search
) -> Scores:
    """`knn`, `residual` and `attention` of every block of a backbone."""
    depth, patches, _ = tokens.shape("tokens")
    scores = Scores(slices, patches, search.checks)
    if "attention" not in tokens:
        log.info("This backbone has no class token, so it has no attention score.")
    for block in progress(range(1, depth + 1), "scoring blocks"):
        comparison = Comparison.read(tokens, bank, slices, block, search)
        scores.add("knn", block, comparison.knn(k))
        scores.add("residual", block, comparison.residual(rank))
        if "attention" in tokens:
            scores.add("attention", block, tokens.read("attention", slices, block - 1))
    return scores


def score_controls(
    plain: Shards, bank: Bank, slices: pd.DataFrame, k: int, seed: int, search: Search
) -> Scores:
    """The scorers without a model, at block 0. Those that need a lung exist for CT alone."""
    patches = plain.shape("tokens")[1]
    scores = Scores(slices, patches, search.checks)
    scores.add("random", 0, np.random.default_rng(seed).random((len(slices), patches)))
    scores.add("pixel_knn", 0, Comparison.read(plain, bank, slices, 0, search).knn(k))
    if "lung" in plain:
        scores.add("lung_fraction", 0, plain.read("lung", slices))
        scores.add("blob", 0, plain.read("blob", slices))
    return scores
