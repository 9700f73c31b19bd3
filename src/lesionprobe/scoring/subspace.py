"""Principal subspaces of a bank, fitted without the patient who is scored."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lesionprobe.base.errors import InputError
from lesionprobe.base.spans import spans
from lesionprobe.base.workers import workers
from lesionprobe.scoring.search.rows import as_tensor
from lesionprobe.scoring.streamed import Tokens, select

_ROWS_AT_ONCE = 4096
_PATIENTS_AT_ONCE = 32


class Subspace(NamedTuple):
    """`mean` (width,) and orthonormal `components` (width, rank), the largest first."""

    mean: np.ndarray
    components: np.ndarray

    def residual(self, tokens: np.ndarray, centred: bool = False) -> np.ndarray:
        """‖(I − UUᵀ)z‖ of each row z, after taking off the mean if `centred`."""
        tokens = as_float32(tokens)
        if centred:
            tokens = tokens - self.mean
        left = tokens @ self.components @ self.components.T
        left -= tokens
        return np.sqrt(np.einsum("ij,ij->i", left, left))

    def energy(self, tokens: Tokens) -> np.ndarray:
        """‖UUᵀz‖ of each row z."""
        parts = (as_float32(tokens[span]) for span in spans(len(tokens), _ROWS_AT_ONCE))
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

    def without(patient: object) -> Subspace:
        return _principal(whole - _moments(select(bank, bank_patients == patient), origin), origin, rank)

    patients = np.unique(query_patients[in_bank])
    for span in spans(len(patients), _PATIENTS_AT_ONCE):
        with workers() as pool:
            found = list(pool.map(without, patients[span]))
        for patient, subspace in zip(patients[span], found, strict=True):
            yield from _batches(query_patients == patient, subspace)


def as_float32(rows: np.ndarray) -> np.ndarray:
    """Torch widens float16 ten times as fast as NumPy. The result may share the memory of `rows`."""
    if rows.dtype != np.float16:
        return np.asarray(rows, np.float32)
    return as_tensor(rows).float().numpy()


def _batches(chosen: np.ndarray, subspace: Subspace) -> Iterator[tuple[np.ndarray, Subspace]]:
    rows = np.flatnonzero(chosen)
    return ((rows[span], subspace) for span in spans(len(rows), _ROWS_AT_ONCE))


def _origin(tokens: Tokens) -> np.ndarray:
    """Any point among the tokens keeps their moments from cancelling."""
    return as_float32(tokens[:_ROWS_AT_ONCE]).mean(axis=0)


def _moments(tokens: Tokens, origin: np.ndarray) -> np.ndarray:
    """Σ xxᵀ for x = (token − origin, 1): scatter, sum and count in one matrix (width + 1, width + 1)."""
    total = np.zeros((len(origin) + 1,) * 2)
    for span in spans(len(tokens), _ROWS_AT_ONCE):
        rows = np.ones((span.stop - span.start, len(total)), np.float32)
        np.subtract(as_float32(tokens[span]), origin, out=rows[:, :-1])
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
    # SciPy's brings a second pool of threads, which fights NumPy's, and it holds the interpreter's lock.
    vectors = np.linalg.eigh(covariance).eigenvectors[:, ::-1][:, :rank]
    return Subspace((origin + shift).astype(np.float32), vectors.astype(np.float32))
