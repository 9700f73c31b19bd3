"""Linear probes fitted on synthetic implants: their store, their scores and their choice of block."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from lesionprobe.base.spans import spans
from lesionprobe.files.shards import Shards
from lesionprobe.files.storage import Store, put_array, write_store
from lesionprobe.scoring.scorer_names import IMPLANT
from lesionprobe.scoring.scores import Scores

_SLICES_AT_ONCE = 256


@dataclass(frozen=True)
class ImplantProbes:
    """`weights` (blocks, 2, width + 1) end with the bias, and `weights[:, fold]` have not seen that fold.

    `auroc` (blocks,) is on held-out implants, in the anatomy's narrowest region. A block that is narrower
    than `width` leaves its last weights unused.
    """

    weights: np.ndarray
    fold_of: dict[str, int]
    auroc: np.ndarray

    @classmethod
    def none(cls) -> Self:
        """For a cohort that takes no implant."""
        return cls(np.empty((0, 2, 1), np.float32), {}, np.empty(0))

    @classmethod
    def open(cls, path: str | Path) -> Self:
        store = Store(path, "implant_probes")
        return cls(store.load("weights"), store.attrs["fold_of"], np.array(store.attrs["auroc"]))

    def save(self, path: str | Path) -> None:
        with write_store(path, "implant_probes") as store:
            store.attrs.update(fold_of=self.fold_of, auroc=self.auroc.tolist())
            put_array(store, "weights", self.weights)

    def score(self, tokens: Shards, slices: pd.DataFrame) -> Scores:
        """Logits from the probe that has not seen a slice's patient, or the mean of both if neither has."""
        scores = Scores(slices, tokens.shape("tokens")[1])
        if not len(self.weights):
            scores.notes.append(
                "Fewer than two patients took an implant, so there are no `implant` rows, and the default "
                "selector is tail gap."
            )
        folds = [self.fold_of.get(patient, 2) for patient in slices.patient]
        for layer, pair in enumerate(self.weights):
            weights = np.vstack([pair, pair.mean(axis=0)])[folds]
            logits = [
                own @ probe[: own.shape[1]] + probe[-1]
                for span in spans(len(slices), _SLICES_AT_ONCE)
                for own, probe in zip(tokens.read("tokens", slices[span], layer), weights[span], strict=True)
            ]
            scores.add(IMPLANT, layer + 1, np.array(logits))
        return scores
