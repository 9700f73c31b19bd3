"""Patch scores by scorer and block, and their store."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from lesionprobe.files.shards import slice_keys
from lesionprobe.files.storage import Store, put_array, write_store
from lesionprobe.scoring.sampling import IDENTITY


class Scores:
    """`maps[scorer, block]` is float32 (slices, patches), for the rows of `slices`.

    `checks` are those of the `Search` that made them.
    """

    def __init__(self, slices: pd.DataFrame, patches: int, checks: Sequence[dict[str, Any]] = ()) -> None:
        self.slices = slices[IDENTITY].reset_index(drop=True)
        self.patches, self.checks = patches, checks
        self.maps: dict[tuple[str, int], np.ndarray] = {}

    def add(self, scorer: str, block: int, values: np.ndarray) -> None:
        self.maps[scorer, block] = values.astype(np.float32).reshape(len(self.slices), self.patches)

    def blocks(self, scorer: str) -> list[int]:
        return sorted(block for name, block in self.maps if name == scorer)

    def of(self, slices: pd.DataFrame) -> "Scores":
        """The scores of some of the slices."""
        rows = pd.Series(self.slices.index, slice_keys(self.slices))[slice_keys(slices)].to_numpy()
        part = Scores(slices, self.patches)
        part.maps = {key: values[rows] for key, values in self.maps.items()}
        return part

    def save(self, path: str | Path) -> None:
        """An array a scorer, (blocks, slices, patches). The attribute `blocks` numbers its first axis."""
        blocks = {scorer: self.blocks(scorer) for scorer, _ in self.maps}
        with write_store(path, "scores") as store:
            store.attrs.update(slices=self.slices.to_dict("list"), patches=self.patches, blocks=blocks)
            store.attrs["checks"] = list(self.checks)
            for scorer, numbers in blocks.items():
                put_array(store, scorer, np.stack([self.maps[scorer, block] for block in numbers]), 1)

    @classmethod
    def open(cls, path: str | Path) -> Self:
        store = Store(path, "scores")
        scores = cls(pd.DataFrame(store.attrs["slices"]), store.attrs["patches"], store.attrs["checks"])
        for scorer, numbers in store.attrs["blocks"].items():
            for block, values in zip(numbers, store.load(scorer), strict=True):
                scores.add(scorer, block, values)
        return scores
