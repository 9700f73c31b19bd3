"""Principal subspaces of a bank, fitted without the patient who is scored."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import linalg

from lesionprobe.base.errors import InputError
from lesionprobe.base.spans import spans
from lesionprobe.scoring.streamed import Tokens, select

_ROWS_AT_ONCE = 16384


class Subspace(NamedTuple):
    """`mean` (width,) and orthonormal `components` (width, rank), the largest first."""

    mean: np.ndarray
    components: np.ndarray

    def residual(self, tokens: np.ndarray, centred: bool = False) -> np.ndarray:
        """‖(I − UUᵀ)z‖ of each row z, after taking off the mean if `centred`."""
        tokens = tokens.astype(np.float32) - (self.mean if centred else 0)
        return np.linalg.norm(tokens - tokens @ self.components @ self.components.T, axis=1)

    def energy(self, tokens: Tokens) -> np.ndarray:
        """‖UUᵀz‖ of each row z."""
        parts = (tokens[span].astype(np.float32) for span in spans(len(tokens), _ROWS_AT_ONCE))
        return np.concatenate([np.linalg.norm(part @ self.components, axis=1) for part in parts])

    def truncated(self, rank: int) -> "Subspace":
        return Subspace(self.mean, self.components[:, :rank])


def fit_subspace(tokens: Tokens, rank: int) -> Subspace:
    origin = _origin(tokens)
    return _principal(_moments(tokens, origin), origin, rank)


def subspaces_by_patient(
    bank: Tokens, bank_patients: np.ndarray, query_patients: np.ndarray, rank: int
) -> Iterator[tuple[np.ndarray, Subspace]]:
    """Pairs of a batch of query rows (indices) and the subspace of the bank without those queries' patient.

    A patient's moments are taken off the whole bank's, which is far cheaper than fitting again.
    """
    origin = _origin(bank)
    whole = _moments(bank, origin)
    in_bank = np.isin(query_patients, np.unique(bank_patients))
    if not in_bank.all():
        yield from _batches(~in_bank, _principal(whole, origin, rank))
    for patient in np.unique(query_patients[in_bank]):
        others = whole - _moments(select(bank, bank_patients == patient), origin)
        yield from _batches(query_patients == patient, _principal(others, origin, rank))


def _batches(chosen: np.ndarray, subspace: Subspace) -> Iterator[tuple[np.ndarray, Subspace]]:
    rows = np.flatnonzero(chosen)
    return ((rows[span], subspace) for span in spans(len(rows), _ROWS_AT_ONCE))


def _origin(tokens: Tokens) -> np.ndarray:
    """Any point among the tokens keeps their moments from cancelling."""
    return tokens[:_ROWS_AT_ONCE].mean(axis=0, dtype=np.float32)


def _moments(tokens: Tokens, origin: np.ndarray) -> np.ndarray:
    """Σ xxᵀ for x = (token − origin, 1): scatter, sum and count in one matrix (width + 1, width + 1)."""
    total = np.zeros((len(origin) + 1,) * 2)
    for span in spans(len(tokens), _ROWS_AT_ONCE):
        rows = np.pad(tokens[span] - origin, ((0, 0), (0, 1)), constant_values=1)
        total += rows.T @ rows
    return total


def _principal(moments: np.ndarray, origin: np.ndarray, rank: int) -> Subspace:
    width, count = len(origin), moments[-1, -1]
    if rank >= min(width, count):
        raise InputError(
            f"A subspace of rank {rank} needs more than that many tokens and dimensions, but there are "
            f"{count:.0f} tokens of width {width}. Lower depth.rank, or use a larger cohort."
        )
    shift = moments[-1, :-1] / count
    covariance = moments[:-1, :-1] / count - np.outer(shift, shift)
    _, vectors = linalg.eigh(covariance, subset_by_index=(width - rank, width - 1))
    return Subspace((origin + shift).astype(np.float32), vectors[:, ::-1].astype(np.float32))
