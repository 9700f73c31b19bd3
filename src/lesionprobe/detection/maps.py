"""The store of a series' probabilities, as the detector gives them: upright, 256 × 256."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from lesionprobe.files.storage import Store, put_array, write_store
from lesionprobe.imaging.refusals import accepted

KIND = "probabilities"


class Probabilities(NamedTuple):
    """float32 `values` (slices, 256, 256). `surrounded` (slices,) and `whole` are those of the `Scan`."""

    values: np.ndarray
    surrounded: np.ndarray
    whole: bool
    views: list[str]
    fitted_on: str

    def save(self, path: str | Path) -> None:
        with write_store(path, KIND) as store:
            store.attrs.update(status="ok", whole=self.whole, views=self.views, fitted_on=self.fitted_on)
            put_array(store, "values", self.values, 16)
            put_array(store, "surrounded", self.surrounded)


def open_probabilities(store: Store) -> Probabilities:
    attrs = accepted(store).attrs
    arrays = store.load("values"), store.load("surrounded")
    return Probabilities(*arrays, attrs["whole"], attrs["views"], attrs["fitted_on"])
