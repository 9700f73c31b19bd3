"""The scorers of the depth study. A higher score means more likely a lesion."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from lesionprobe.jobs import log, progress
from lesionprobe.scoring.bank import Bank
from lesionprobe.scoring.neighbours import nearest_distances
from lesionprobe.scoring.scores import Scores
from lesionprobe.scoring.subspace import subspaces_by_patient
from lesionprobe.shards import Shards


@dataclass(frozen=True)
class Comparison:
    """One block's bank and query tokens, (rows, width), each row with its patient.

    No method lets a query meet its own patient's tokens, so the same code serves both splits.
    """

    bank: np.ndarray
    bank_patients: np.ndarray
    queries: np.ndarray
    query_patients: np.ndarray
    device: str = "auto"

    @classmethod
    def read(cls, tokens: Shards, bank: Bank, slices: pd.DataFrame, layer: int, device: str = "auto") -> Self:
        queries = tokens.read("tokens", slices, layer)
        patients = np.repeat(slices.patient.to_numpy(str), queries.shape[1])
        rows = queries.reshape(-1, queries.shape[2])
        return cls(bank.read(tokens, "tokens", layer), bank.patients, rows, patients, device)

    def subset(self, bank_rows: np.ndarray | slice, query_rows: np.ndarray) -> Self:
        bank = self.bank[bank_rows], self.bank_patients[bank_rows]
        return type(self)(*bank, self.queries[query_rows], self.query_patients[query_rows], self.device)

    def distances(self, k: int) -> np.ndarray:
        """To the k nearest bank tokens: (queries, k), ascending."""
        return nearest_distances(
            self.bank,
            self.queries,
            k,
            bank_groups=self.bank_patients,
            query_groups=self.query_patients,
            device=self.device,
        )

    def knn(self, k: int) -> np.ndarray:
        return self.distances(k).mean(axis=1)

    def residual(self, rank: int) -> np.ndarray:
        scores = np.empty(len(self.queries), dtype=np.float32)
        for rows, subspace in subspaces_by_patient(self.bank, self.bank_patients, self.query_patients, rank):
            scores[rows] = subspace.residual(self.queries[rows])
        return scores


def score_blocks(tokens: Shards, bank: Bank, slices: pd.DataFrame, k: int, rank: int, device: str) -> Scores:
    """`knn`, `residual` and `attention` of every block of a backbone."""
    depth, patches, _ = tokens.shape("tokens")
    scores = Scores(slices, patches)
    if "attention" not in tokens:
        log.info("This backbone has no class token, so it has no attention score.")
    for block in progress(range(1, depth + 1), "scoring blocks"):
        comparison = Comparison.read(tokens, bank, slices, block - 1, device)
        scores.add("knn", block, comparison.knn(k))
        scores.add("residual", block, comparison.residual(rank))
        if "attention" in tokens:
            scores.add("attention", block, tokens.read("attention", slices, block - 1))
    return scores


def score_controls(plain: Shards, bank: Bank, slices: pd.DataFrame, k: int, seed: int, device: str) -> Scores:
    """The scorers without a model, at block 0. Those that need a lung exist for CT alone."""
    patches = plain.shape("tokens")[1]
    scores = Scores(slices, patches)
    scores.add("random", 0, np.random.default_rng(seed).random((len(slices), patches)))
    scores.add("pixel_knn", 0, Comparison.read(plain, bank, slices, 0, device).knn(k))
    if "lung" in plain:
        scores.add("lung_fraction", 0, plain.read("lung", slices))
        scores.add("blob", 0, plain.read("blob", slices))
    return scores
