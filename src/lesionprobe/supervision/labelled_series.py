"""A user's outlines as targets on the canvas, for a head to learn from."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch

from lesionprobe.detection.features import Features, Labelled, open_features, to_cells
from lesionprobe.detection.head.feature_pool import SLICES_A_SERIES, FeaturePool, evenly
from lesionprobe.detection.model import Model
from lesionprobe.detection.probe.planes import MAP_SIZE
from lesionprobe.detection.refiner.windows import Squares
from lesionprobe.files.storage import Source
from lesionprobe.imaging.images import open_image
from lesionprobe.imaging.masks import Mask, open_mask
from lesionprobe.imaging.view import View
from lesionprobe.supervision.given_outlines import given_outline
from lesionprobe.supervision.known_masks import KnownMasks

_MOST_TOKENS = 2_000_000  # about 3,500 slices


class Outlined(NamedTuple):
    """Some slices of a series, for the head and for the refiner."""

    labelled: Labelled
    squares: Squares


class LabelledSeries:
    """`images` give each series' store, and `masks` those of the series whose lesions are `known`."""

    def __init__(
        self, model: Model, pool: FeaturePool, images: Mapping[str, Source], masks: Mapping[str, Source]
    ) -> None:
        self._model, self._pool, self._images, self._masks = model, pool, images, masks
        self.known = KnownMasks(pool.patients, masks, boxes=model.refiner is not None)
        self._kept: dict[tuple[str, int], Outlined] = {}

    def of(self, patients: Sequence[str], among: int) -> list[Outlined]:
        """Their series. Slices are thinned so that the series of `among` patients fit in memory."""
        wanted = set(patients)
        if not (own := [series for series, known in self.known.items() if known.patient in wanted]):
            return []
        _, rows, columns = self._pool.stores[own[0]]["seen"].shape
        share = _MOST_TOKENS * len(patients) // (among * len(own) * rows * columns)
        most = min(max(share, 2), SLICES_A_SERIES)
        for series in own:
            if (series, most) not in self._kept:
                self._kept[series, most] = self._outlined(series, most)
        return [self._kept[series, most] for series in own]

    def _outlined(self, series: str, most: int) -> Outlined:
        image = open_image(self._images[series])
        mask, limits = open_mask(self._masks[series], image), self._model.scaling.limits(image)
        outline = given_outline(image, mask, limits, self._model.refiner).outline
        indices = training_slices(outline, most)
        features = open_features(self._pool.stores[series], for_training=True).only(indices)
        return Outlined(
            with_target(features, indices, outline, mask), Squares(image, limits, indices.tolist())
        )


def training_slices(outline: np.ndarray, most: int) -> np.ndarray:
    """Up to that many slices of a bool outline, in order. Where it has enough, half hold a lesion."""
    lesions, others = (np.flatnonzero(outline.any(axis=(1, 2)) == wanted) for wanted in (True, False))
    lesions = evenly(lesions, max(most // 2, most - len(others)))
    return np.union1d(lesions, evenly(others, most - len(lesions)))


def with_target(features: Features, indices: np.ndarray, outline: np.ndarray, mask: Mask) -> Labelled:
    """`features` are of the slices `indices` of the bool `outline`. What the `mask` ignores is unseen."""
    view, target = View.of(mask.grid), torch.zeros_like(features.pixels)
    for row, index in enumerate(indices.tolist()):
        if outline[index].any():
            shares = view.coverage(outline[index], MAP_SIZE)
            target[row] = to_cells(shares[None], features.box, target.shape[1])[0]
        if index in mask.ignored_slices:
            shares = view.coverage(mask.ignored(index), MAP_SIZE)
            features.seen[row] &= to_cells(shares[None], features.box, features.seen.shape[1])[0] < 0.1
    return Labelled(features, target)
