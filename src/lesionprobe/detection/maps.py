"""The store of a series' probabilities, as the detector gives them: upright, 256 × 256."""

from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from lesionprobe.anatomy.chest.chest_anatomy import Chest
from lesionprobe.anatomy.protocol import Traits
from lesionprobe.anatomy.slices import Limits
from lesionprobe.files.storage import Store, put_array, write_store
from lesionprobe.imaging.refusals import accepted

KIND = "probabilities"


class _Maps(NamedTuple):
    values: np.ndarray
    surrounded: np.ndarray
    whole: bool
    views: list[str]
    fitted_on: str


class Probabilities(_Maps):
    """float32 `values` (slices, 256, 256).

    `surrounded` (slices,) marks the slices that had every neighbour that the detector reads, and `whole`
    says that no slice is missing. `traits` and `limits` are the anatomy's, so that no export has to run it.
    They are no items of the tuple, which programs unpack into five.
    """

    traits: Traits = Chest.traits
    limits: Limits | None = None

    def of_anatomy(self, traits: Traits, limits: Limits | None) -> Self:
        marked = self._replace()
        marked.traits, marked.limits = traits, limits
        return marked

    def save(self, path: str | Path) -> None:
        with write_store(path, KIND) as store:
            store.attrs.update(status="ok", whole=self.whole, views=self.views, fitted_on=self.fitted_on)
            store.attrs.update(traits=asdict(self.traits), limits=self.limits)
            put_array(store, "values", self.values, 16)
            put_array(store, "surrounded", self.surrounded)


def open_probabilities(store: Store) -> Probabilities:
    attrs = accepted(store).attrs
    arrays = store.load("values"), store.load("surrounded")
    # A store from before there were anatomies is of a chest.
    traits = Traits(**attrs["traits"]) if "traits" in attrs else Chest.traits
    found = Probabilities(*arrays, attrs["whole"], attrs["views"], attrs["fitted_on"])
    return found.of_anatomy(traits, attrs.get("limits"))
