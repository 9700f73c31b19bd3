"""The labels, regions and patients that go with a set of scored slices."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from math import isqrt
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from lesionprobe.base.errors import InputError
from lesionprobe.base.jobs import log
from lesionprobe.evaluation.patch_masks import POSITIVE, UNJUDGED
from lesionprobe.files.shards import Shards
from lesionprobe.statistics.auroc import Ranking


@dataclass(frozen=True)
class Truth:
    """`labels` and each of `regions` are (slices, patches), for the rows of `slices`.

    `patients` lists everyone who is evaluated under any seed, so that seeds can be resampled together.
    """

    slices: pd.DataFrame
    labels: np.ndarray
    regions: dict[str, np.ndarray]
    patients: list[str]

    @property
    def grid(self) -> int:
        return isqrt(self.labels.shape[1])

    def judged(self, region: str) -> np.ndarray:
        """The patches that count: (slices, patches)."""
        return self.regions[region] & (self.labels != UNJUDGED)

    def rank(self, scores: np.ndarray, region: str = "all") -> Ranking:
        judged = self.judged(region)
        codes = pd.Index(self.patients).get_indexer(self.slices.patient)
        patients = np.repeat(codes, judged.sum(axis=1))
        return Ranking(scores[judged], self.labels[judged] == POSITIVE, patients, max(len(self.patients), 1))

    def restricted(self, keep: np.ndarray) -> Self:
        """The same, with only the slices marked in `keep` (slices,) judged."""
        return replace(self, labels=np.where(keep[:, None], self.labels, UNJUDGED))

    def mirrored(self) -> Self:
        """Labels flipped left to right: what a misplaced mask would give."""
        flipped = self.labels.reshape(-1, self.grid, self.grid)[:, :, ::-1]
        return replace(self, labels=flipped.reshape(self.labels.shape))


class Labels:
    """The stores of a run's patch masks and anatomy, from which the truth of any scored slices is read."""

    def __init__(
        self, patch_masks: str | Path, plain: Iterable[str | Path], regions: Sequence[str] | None
    ) -> None:
        regions = ("body", "lung") if regions is None else regions
        self._masks, self._plain = Shards([patch_masks], "patch_masks"), Shards(plain)
        self._regions = [name for name in regions if name == "organ" or name in self._plain]
        for name in sorted(set(regions) - set(self._regions)):
            log.info("There is no %s region, because the cohort is not all CT.", name)

    def of(self, slices: pd.DataFrame) -> Truth:
        return self.of_seeds([slices])[0]

    def of_seeds(self, draws: Sequence[pd.DataFrame]) -> list[Truth]:
        """The truth of each draw, with one list of patients."""
        labels = [self._masks.read("labels", slices) for slices in draws]
        judged = [
            slices.patient[(own != UNJUDGED).any(axis=1)] for slices, own in zip(draws, labels, strict=True)
        ]
        patients = sorted(set(pd.concat(judged)))
        return [
            Truth(slices, own, self._read_regions(slices, own), patients)
            for slices, own in zip(draws, labels, strict=True)
        ]

    def _read_regions(self, slices: pd.DataFrame, labels: np.ndarray) -> dict[str, np.ndarray]:
        regions = {"all": np.ones(labels.shape, dtype=bool)}
        for name in self._regions:
            share = (self._masks if name == "organ" else self._plain).read(name, slices)
            lacking = (np.isnan(share) & (labels != UNJUDGED)).any(axis=1)
            if lacking.any():
                patient = slices.patient[lacking].iloc[0]
                raise InputError(f"depth.regions has 'organ', but patient {patient} has no organ mask.")
            regions[name] = share > 0
        return regions
