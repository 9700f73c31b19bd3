"""The store of a series' probabilities, as the detector gives them: upright, 256 × 256."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from lesionprobe.anatomy.chest.chest_anatomy import Chest
from lesionprobe.anatomy.protocol import Traits
from lesionprobe.anatomy.slices import Limits
from lesionprobe.detection.candidates import Candidates, find_candidates
from lesionprobe.detection.outlines import Rule, outline_on
from lesionprobe.files.storage import Store, put_array, write_store
from lesionprobe.imaging.images import Image
from lesionprobe.imaging.refusals import accepted

if TYPE_CHECKING:
    import zarr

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
    `rule` turns the values into an outline, and `warning` says if the image is unlike the fitting ones.
    Those four are no items of the tuple, which programs unpack into five.
    """

    traits: Traits = Chest.traits
    limits: Limits | None = None
    rule: Rule = Rule()
    warning: str = ""

    def of_anatomy(self, traits: Traits, limits: Limits | None) -> Self:
        marked = self._replace()
        marked.traits, marked.limits = traits, limits
        return marked

    def finished(self, values: np.ndarray, rule: Rule, warning: str = "") -> Self:
        """With an outliner's values and rule."""
        marked = self._replace(values=values).of_anatomy(self.traits, self.limits)
        marked.rule, marked.warning = rule, warning
        return marked

    def outline(self, image: Image) -> np.ndarray:
        """bool (slices, rows, columns), on the grid of the `image` that these are of."""
        return outline_on(image, self.values, self.rule, self.traits.background)

    def candidates(self, image: Image, most: int) -> Candidates:
        return find_candidates(image, self.values, most, traits=self.traits, passing=self.rule.passing)

    def save(self, path: str | Path) -> None:
        with write_store(path, KIND) as store:
            self.write(store)

    def write(self, store: "zarr.Group") -> None:
        about = {"whole": self.whole, "views": self.views, "fitted_on": self.fitted_on, "limits": self.limits}
        about |= {"traits": asdict(self.traits), "rule": list(self.rule), "warning": self.warning}
        store.update_attributes({"status": "ok", **about})
        put_array(store, "values", self.values, 16)
        put_array(store, "surrounded", self.surrounded)


def open_probabilities(store: Store) -> Probabilities:
    attrs = accepted(store).attrs
    arrays = store.load("values"), store.load("surrounded")
    # A store from before there were anatomies is of a chest.
    traits = Traits(**attrs["traits"]) if "traits" in attrs else Chest.traits
    found = Probabilities(*arrays, attrs["whole"], attrs["views"], attrs["fitted_on"])
    rule, warning = Rule(*attrs.get("rule", ())), attrs.get("warning", "")
    return found.of_anatomy(traits, attrs.get("limits")).finished(found.values, rule, warning)
