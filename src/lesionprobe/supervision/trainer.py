"""Fit heads on chosen patients' outlines, so that nobody is scored by one that has seen their own."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import ndimage

from lesionprobe.base.jobs import log, progress
from lesionprobe.base.workers import workers
from lesionprobe.detection.head.feature_pool import FeaturePool
from lesionprobe.detection.head.fitting import fit_head
from lesionprobe.detection.head.linear import Linear
from lesionprobe.detection.head.segmentation_head import Head
from lesionprobe.detection.head.self_training import Unlabelled
from lesionprobe.detection.model import Model
from lesionprobe.detection.postprocessing.operating_point import with_operating_point
from lesionprobe.detection.recipes import may_refine, needs_probe
from lesionprobe.detection.refiner.boxes import soft_outline
from lesionprobe.detection.refiner.protocol import Refiner
from lesionprobe.detection.refiner.windows import Squares, Window, box_of
from lesionprobe.detection.settings import HeadSettings
from lesionprobe.files.storage import Source
from lesionprobe.imaging.images import open_image
from lesionprobe.scoring.sampling import assign_folds
from lesionprobe.supervision.labelled_series import LabelledSeries, Outlined

_TRIALS = 8
# The Dice that a refiner must reach from a lesion's own box. In a volume the head is hard to beat.
_IN_PICTURES, _IN_VOLUMES = 0.65, 0.9


class Trainer:
    """The second stage of a `model`. No outline is opened but those of the patients that a call names.

    Args:
        features, images: each series' stores, on disk or in memory.
        masks: those of the series whose lesions are known.
        detect: that section of the config.
    """

    def __init__(
        self,
        model: Model,
        features: Mapping[str, Source],
        images: Mapping[str, Source],
        masks: Mapping[str, Source],
        detect: Mapping[str, Any],
    ) -> None:
        self.model, self.pool, self.detect, self._first = model, FeaturePool(features), detect, model.head
        self.labels, self.images, self.masks = LabelledSeries(model, self.pool, images, masks), images, masks
        self._squares: dict[str, Squares] = {}

    def finish(self, patients: Sequence[str], files: Mapping[str, Any]) -> Model:
        """The model, with a head from those patients' outlines. `files` are as in its `Metadata`."""
        self.model.head = self.fit(patients)
        usual = self.pool.usual_ood_score()
        self.model.metadata |= {"labelled": len(patients), "strangeness": usual, "files": dict(files)}
        return self.model

    def fit(self, patients: Sequence[str], held_out: Sequence[str] = ()) -> Head:
        """On the outlines of `patients`, and on pseudo-labels for the others. `held_out` have no part.

        With neither a lesion to learn from nor a probe, the head outlines nothing.
        """
        model, both = self.model, {*patients, *held_out}
        if model.by_networks_alone:
            return self._at_operating_point
        outlined = self.labels.of(patients, len(both))
        ill = len(self.labels.known.having("ill") & set(patients))
        probe = model.probe if needs_probe(model.scaling.anatomy, ill) else None
        settings = HeadSettings.of(self.detect, model.recipe, corrects=bool(probe and probe.hidden))
        settings = replace(settings, device=model.device)
        pool = self.pool.unlabelled(both) if settings.rounds else {}
        unlabelled = [Unlabelled(features, self._squares_of(series)) for series, features in pool.items()]
        refiner = (
            model.refiner
            if may_refine(model.traits) and _helps(model.refiner, outlined, self.pool.of_pictures)
            else None
        )
        assert model.projection
        start, first = Linear.untrained(model.projection.variances), self._first if probe else None
        head = fit_head(unlabelled, [one.labelled for one in outlined], first, start, refiner, settings)
        if settings.alarms:
            head = with_operating_point(head, self.pool.whole(), settings.alarms)
        log.info("%d labelled patients and %d other series: %s", len(patients), len(pool), head.thresholds)
        return head

    @cached_property
    def _at_operating_point(self) -> Head:
        return with_operating_point(self._first, self.pool.whole(), self.detect["alarms"])

    def folds(self, patients: Sequence[str]) -> dict[str, int]:
        """Those with a lesion are dealt out apart, so that every fold's head has some to learn from."""
        ill = self.labels.known.having("ill") & set(patients)
        return assign_folds(set(patients) - ill, self.detect["folds"]) | assign_folds(
            ill, self.detect["folds"]
        )

    def cross_fit(self, patients: Sequence[str]) -> tuple[dict[str, Head], dict[str, int]]:
        """A head under the number of each fold of the `patients`, fitted without it, and their folds."""
        fold_of = self.folds(patients)

        def without(fold: int) -> Head:
            inside = [patient for patient in patients if fold_of[patient] == fold]
            return self.fit([patient for patient in patients if fold_of[patient] != fold], inside)

        folds = sorted(set(fold_of.values()))
        with workers() as pool:
            heads = list(progress(pool.map(without, folds), "held-out heads", len(folds)))
        return dict(zip(map(str, folds), heads, strict=True)), fold_of

    def _squares_of(self, series: str) -> Squares:
        """Only single pictures are refined in self-training, so the pool's slices need no mapping."""
        if series not in self._squares:
            image = open_image(self.images[series])
            self._squares[series] = Squares(image, self.model.scaling.limits(image))
        return self._squares[series]


def _helps(refiner: Refiner | None, outlined: Sequence[Outlined], in_pictures: bool) -> bool:
    """Whether it can draw such lesions even from their true boxes. Untried, it gets only pictures."""
    slices = [
        (one, row) for one in outlined for row, own in enumerate(one.labelled.target) if own.max() > 0.5
    ]

    def dice_of(one: Outlined, row: int) -> list[float]:
        assert refiner
        labelled, squares = one
        parts = ndimage.label(labelled.features.to_maps(labelled.target[row][None])[0] > 0.4)[0]
        if not parts.any():
            return []
        truth = parts == 1 + np.bincount(parts.ravel())[1:].argmax()
        soft = soft_outline(refiner, squares, row, box_of(truth))[0]
        found = Window(0, 0, 1).cut(soft[None], len(truth)) > 0.4
        return [2 * (found & truth).sum() / (found.sum() + truth.sum())]

    tried = slices[:: max(-(-len(slices) // _TRIALS), 1)] if refiner else []
    with workers() as pool:
        dice = [value for own in pool.map(lambda pair: dice_of(*pair), tried) for value in own]
    log.info("From the labelled lesions' boxes, the refiner has a Dice of %s.", np.round(dice, 2))
    return bool(np.mean(dice) >= (_IN_PICTURES if in_pictures else _IN_VOLUMES)) if dice else in_pictures
