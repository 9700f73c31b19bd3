"""Pool slices with synthetic lesions in them, as a store of tokens holds them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from lesionprobe.files.shards import Shards
from lesionprobe.scoring.described import INSIDE

# Ends the name of a series, so that an implanted slice is never taken for its clean source.
OF_ANATOMY, OF_SWEEP = "+implant", "+sweep"


@dataclass(frozen=True)
class ImplantSet:
    """The `slices` of a store that also has `inside`, `organ` and the arrays of `measure_lesions`."""

    shards: Shards
    slices: pd.DataFrame

    @classmethod
    def of(cls, shards: Shards, kind: str = "") -> Self:
        """`kind` is `OF_ANATOMY`, `OF_SWEEP`, or empty for both."""
        (keys,), (patients,) = shards.attributes("slices"), shards.attributes("patients")
        rows = [(patient, *key.rsplit(":", 1)) for patient, key in zip(patients, keys, strict=True)]
        slices = pd.DataFrame(
            [(patient, series, int(index)) for patient, series, index in rows if series.endswith(kind)],
            columns=["patient", "series", "slice_index"],
        )
        return cls(shards, slices)

    @property
    def sources(self) -> pd.DataFrame:
        """The clean slices."""
        return self.slices.assign(series=[name.rpartition("+")[0] for name in self.slices.series])

    @property
    def lesions(self) -> np.ndarray:
        """bool (slices, patches), as are `inside` and `organ`."""
        return ~np.isnan(self.shards.read("lesion", self.slices))

    @property
    def inside(self) -> np.ndarray:
        return self.shards.read(INSIDE, self.slices) > 0

    @property
    def judged(self) -> np.ndarray:
        """The patches whose scores are read: all but the padding in the sweep, and else the organ."""
        judged, of_anatomy = self.inside, self.slices.series.str.endswith(OF_ANATOMY).to_numpy(bool)
        judged[of_anatomy] = ImplantSet(self.shards, self.slices[of_anatomy]).organ
        return judged

    @property
    def organ(self) -> np.ndarray:
        """On a coarse grid, implants can touch every patch of a small organ. It is then the whole image."""
        organ = (self.shards.read("organ", self.slices) > 0) & self.inside
        return self.inside if self.lesions[organ].all() else organ
