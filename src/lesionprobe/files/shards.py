"""Read per-slice arrays that are spread over several stores, in any order of slices."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from lesionprobe.base.errors import InputError
from lesionprobe.files.storage import Store

# Slices in a chunk of tokens. A chunk of one would mean most of a million files for a full-size study.
CHUNK_SLICES = 8


def slice_keys(slices: pd.DataFrame) -> list[str]:
    """A name for each row of a table with `series` and `slice_index`. Stores list theirs under `slices`."""
    return [f"{series}:{index}" for series, index in zip(slices.series, slices.slice_index, strict=True)]


class Shards:
    """Stores of one kind, whose arrays are all (blocks, slices, patches, ...).

    Slices are found by name, never by position, so a store and a table cannot fall out of step unnoticed.
    """

    def __init__(self, paths: Iterable[str | Path], kind: str = "embeddings") -> None:
        self._stores = [Store(path, kind) for path in paths]
        self._places = {
            key: (number, row)
            for number, store in enumerate(self._stores)
            for row, key in enumerate(store.attrs["slices"])
        }

    def __contains__(self, name: str) -> bool:
        return all(name in store for store in self._stores)

    def shape(self, name: str) -> tuple[int, ...]:
        """(blocks, patches, ...) of an array: its shape without the slices."""
        blocks, _, *rest = self._stores[0][name].shape
        return (blocks, *rest)

    def dtype(self, name: str) -> np.dtype:
        return self._stores[0][name].dtype

    def read(self, name: str, slices: pd.DataFrame, layer: int = 0) -> np.ndarray:
        """(slices, patches, ...) at index `layer` of the first axis, which is block − 1 for a backbone."""
        try:
            places = np.array([self._places[key] for key in slice_keys(slices)], dtype=int).reshape(-1, 2)
        except KeyError as error:
            folder = self._stores[0].path.parent
            raise InputError(f"No store in {folder} holds slice {error}. Delete it and run again.") from None
        values = np.empty((len(slices), *self.shape(name)[1:]), self.dtype(name))
        for number in np.unique(places[:, 0]):
            here = places[:, 0] == number
            values[here] = self._stores[number][name].oindex[layer, places[here, 1]]
        return values
