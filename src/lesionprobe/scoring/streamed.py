"""Rows of tokens that stay on disk until they are asked for, unless they are few."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from lesionprobe.base.spans import spans
from lesionprobe.files.shards import Shards

HELD_VALUES = 1 << 27
_SLICES_AT_ONCE = 128
_ROWS_AT_ONCE = 16384


@dataclass(frozen=True)
class Streamed:
    """Stands for the array `read(numbers)`, (rows, width). Indexing its rows reads them."""

    read: Callable[[np.ndarray], np.ndarray]
    numbers: np.ndarray
    width: int
    dtype: np.dtype

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.width

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, rows: slice | np.ndarray) -> np.ndarray:
        return self.read(self.numbers[rows])


Tokens = np.ndarray | Streamed


def stored_tokens(
    shards: Shards, slices: pd.DataFrame, layer: int, chosen: np.ndarray | None = None
) -> Tokens:
    """A row for each patch of `slices`, or for those marked in `chosen` (slices, patches)."""
    patches, width = shards.shape("tokens")[1], shards.width(layer)
    dtype = shards.dtype("tokens")

    def read(numbers: np.ndarray) -> np.ndarray:
        rows, (index, patch) = np.empty((len(numbers), width), dtype), np.divmod(numbers, patches)
        wanted, place = np.unique(index, return_inverse=True)
        for span in spans(len(wanted), _SLICES_AT_ONCE):
            here = (span.start <= place) & (place < span.stop)
            tokens = shards.read("tokens", slices.iloc[wanted[span]], layer)
            rows[here] = tokens[place[here] - span.start, patch[here]]
        return rows

    numbers = np.arange(len(slices) * patches) if chosen is None else np.flatnonzero(chosen)
    return _held_if_small(Streamed(read, numbers, width, dtype))


def select(tokens: Tokens, rows: slice | np.ndarray) -> Tokens:
    if isinstance(tokens, np.ndarray):
        return tokens[rows]
    return _held_if_small(replace(tokens, numbers=tokens.numbers[rows]))


def mapped(tokens: Tokens, change: Callable[[np.ndarray], np.ndarray]) -> Tokens:
    """`change` takes rows, (n, width), to float32 rows of the same shape, each on its own."""

    def read(numbers: np.ndarray) -> np.ndarray:
        rows = np.empty((len(numbers), tokens.shape[1]), np.float32)
        for span in spans(len(numbers), _ROWS_AT_ONCE):
            rows[span] = change(tokens[numbers[span]])
        return rows

    return _held_if_small(Streamed(read, np.arange(len(tokens)), tokens.shape[1], np.dtype(np.float32)))


def _held_if_small(tokens: Streamed) -> Tokens:
    return tokens[:] if len(tokens) * tokens.width <= HELD_VALUES else tokens
