"""The reference tokens that queries are compared with. A bank names patches, so all backbones share it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from lesionprobe.base.jobs import log
from lesionprobe.files.storage import Store, put_array, write_store
from lesionprobe.scoring.sampling import IDENTITY


@dataclass(frozen=True)
class Bank:
    """`chosen` (slices, patches) marks the patches of `slices` that are in the bank."""

    slices: pd.DataFrame
    chosen: np.ndarray

    @classmethod
    def draw(
        cls, slices: pd.DataFrame, grid: int, size: int, seed: int, inside: np.ndarray | None = None
    ) -> Self:
        """`size` patches, uniformly and without replacement, or all if `slices` have no more.

        `inside`, bool (slices, patches), is False for padding, which is never drawn.
        """
        chosen = np.zeros((len(slices), grid**2), dtype=bool)
        order = np.random.default_rng(seed).permutation(chosen.size)
        order = order if inside is None else order[inside.ravel()[order]]
        if size > len(order):
            log.info("The pool has %d tokens, fewer than %d, so every seed has this bank.", len(order), size)
        chosen.flat[order[:size]] = True
        return cls(slices[IDENTITY], chosen)

    @classmethod
    def open(cls, path: str | Path) -> Self:
        store = Store(path, "bank")
        return cls(pd.DataFrame(store.attrs["slices"]), store.load("chosen"))

    def save(self, path: str | Path) -> None:
        with write_store(path, "bank") as store:
            store.attrs["slices"] = self.slices.to_dict("list")
            put_array(store, "chosen", self.chosen)

    @property
    def patients(self) -> np.ndarray:
        """The patient of each token, (tokens,)."""
        return np.repeat(self.slices.patient.to_numpy(str), self.chosen.sum(axis=1))
