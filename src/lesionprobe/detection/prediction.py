"""The detector's answer for one image, and its store. Every export, table and page reads this."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from lesionprobe.anatomy.protocol import Traits
from lesionprobe.anatomy.slices import Limits
from lesionprobe.detection.postprocessing.candidates import (
    COLUMNS,
    LEAST_PROBABILITY,
    Candidates,
    find_candidates,
    outlined_candidates,
)
from lesionprobe.detection.postprocessing.outlines import Thresholds, outline_on
from lesionprobe.files.storage import HeldStore, Source, open_store
from lesionprobe.imaging.images import Image
from lesionprobe.imaging.refusals import accepted
from lesionprobe.imaging.view import View

KIND = "probabilities"
MANUAL, BOX, AUTOMATIC = "manual", "box", "automatic"
_FACTS = ("most", "limits", "whole", "fitted_on", "warning", "confidence", "source")


class Given(NamedTuple):
    """A bool `outline` (slices, rows, columns) that a user gave. Its `source` is `MANUAL` or `BOX`."""

    outline: np.ndarray
    source: str
    confidence: float


@dataclass(frozen=True)
class Prediction:
    """`probability`, `outline` and `candidates` lie on the grid of the `image`, and are computed once.

    Attributes:
        maps: float32 (slices, 256, 256), the probabilities as upright squares.
        most: the number of candidates that are listed.
        traits, limits: the anatomy's, so that nothing later has to run it.
        surrounded, whole: as in `Features`.
        warning: says so if the image is unlike the fitting ones.
        confidence: from 0 to 1, or None in the store of a release that had none.
        drawn: the outline, if it is not simply what the `thresholds` make of the `maps`.
        source: who drew it: `AUTOMATIC`, or as in `Given`.
    """

    image: Image
    maps: np.ndarray
    thresholds: Thresholds
    most: int
    traits: Traits
    limits: Limits
    surrounded: np.ndarray
    whole: bool
    fitted_on: str
    warning: str = ""
    confidence: float | None = None
    drawn: np.ndarray | None = None
    source: str = AUTOMATIC

    def giving_way_to(self, given: Given) -> Self:
        """With the user's outline, and its parts as the only candidates."""
        return replace(
            self, drawn=given.outline, source=given.source, confidence=given.confidence, warning=""
        )

    @cached_property
    def probability(self) -> np.ndarray:
        """float32 (slices, rows, columns)."""
        view, volume = View.of(self.image.grid), np.empty(self.image.grid.shape, np.float32)
        for index, square in enumerate(self.maps):
            restored = view.restore(square)
            volume[index] = restored * (restored >= LEAST_PROBABILITY)  # so that the files compress
        return volume

    @cached_property
    def outline(self) -> np.ndarray:
        """bool (slices, rows, columns)."""
        if self.drawn is not None:
            return self.drawn
        return outline_on(self.image, self.maps, self.thresholds, self.traits.background)

    @cached_property
    def candidates(self) -> Candidates:
        if self.source != AUTOMATIC:
            return outlined_candidates(self.image, self.outline, np.ones_like(self.maps), self.most)
        found = find_candidates(self.image, self.maps, self.most, self.traits, self.thresholds.passing)
        # In 3D the operating point decides what passes, and the outline follows it.
        return (
            found
            if self.traits.in_3d
            else outlined_candidates(self.image, self.outline, self.maps, self.most, found)
        )

    def store(self) -> HeldStore:
        table, voxels = self.candidates
        attrs = {name: getattr(self, name) for name in _FACTS} | {"rule": list(self.thresholds)}
        attrs |= {
            "traits": asdict(self.traits),
            "candidates": table.to_dict("list"),
            "sizes": list(map(len, voxels)),
        }
        arrays = {"values": self.maps, "surrounded": self.surrounded, "outline": self.outline}
        arrays["voxels"] = np.concatenate([np.empty((0, 3)), *voxels]).astype(np.int16)
        return HeldStore(KIND, attrs | {"status": "ok"}, arrays)


def open_prediction(source: Source, image: Image) -> Prediction:
    """What the store lacks, as that of an earlier release does, is computed when it is asked for."""
    store = accepted(open_store(source, KIND))
    attrs, maps, surrounded = store.attrs, store.load("values"), store.load("surrounded")
    facts = {name: attrs[name] for name in _FACTS}
    prediction = Prediction(
        image,
        maps,
        Thresholds(*attrs["rule"]),
        traits=Traits(**attrs["traits"]),
        surrounded=surrounded,
        **facts,
    )
    if "outline" in store:
        voxels = np.split(store.load("voxels").astype(int), np.cumsum(attrs["sizes"], dtype=int))[:-1]
        table = pd.DataFrame(attrs["candidates"], columns=COLUMNS)
        vars(prediction).update(outline=store.load("outline"), candidates=Candidates(table, voxels))
    return prediction
