"""A head that learns from the checked images, proposes outlines for the others, and ranks them by doubt.

The head alone scores an image in milliseconds, and the refiner takes a hundred times as long. So after each
fit all images get the head's confidence, times the share of it that their last proposal kept.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lesionprobe.detection.features import Labelled
from lesionprobe.detection.head.feature_pool import SLICES_A_SERIES
from lesionprobe.detection.head.fitting import fit_head, linear_head
from lesionprobe.detection.head.linear import Linear
from lesionprobe.detection.head.segmentation_head import Head
from lesionprobe.detection.postprocessing.confidence import confidence_in
from lesionprobe.detection.recipes import may_refine, needs_probe, recipe_of
from lesionprobe.detection.settings import HeadSettings
from lesionprobe.review.cohort import Cohort
from lesionprobe.review.drafts import Packed, packed
from lesionprobe.review.encoded import Encoded
from lesionprobe.supervision.labelled_series import training_slices, with_target

_PICTURES, _VOLUMES = 150, 30  # the latest with a lesion, and as many without, that it learns from
_TYPICAL = 5  # lesions


class Proposal(NamedTuple):
    """`fit` counts the fits up to its head, which had that many `examples`. The last run's have 0 of both."""

    outline: Packed
    confidence: float
    fit: int = 0
    examples: int = 0


class Learner:
    """One thread calls all but `propose`.

    Attributes:
        learns: False for an anatomy whose lesions take 3D networks, which only a run fits.
        examples: the checked series, the latest last.
        scored: for each series, the fit that it was last scored by.
    """

    def __init__(self, cohort: Cohort, encoded: Encoded) -> None:
        self._cohort, self._encoded, self._recipe = cohort, encoded, recipe_of(cohort.anatomy.traits)
        self.learns, self.fit, self._lesions = not self._recipe.networks, 0, 0
        self.head: Head | None = None
        self.examples: dict[str, Labelled] = {}
        self.proposals: dict[str, Proposal] = {}
        self.scored: dict[str, int] = {}
        self._scores: dict[str, float] = {}
        self._kept: dict[str, float] = {}

    def is_new(self) -> bool:
        """Whether images should still come at random. A head that starts on odd ones learns only those."""
        return self.head is not None and self._lesions < _TYPICAL

    def confidences(self) -> dict[str, float]:
        """Of the series that have been scored, or outlined by the last run."""
        kept = dict(self._kept)
        usual = float(np.median([*kept.values()] or [1]))
        scores = {series: score * kept.get(series, usual) for series, score in dict(self._scores).items()}
        return {
            series: one.confidence for series, one in dict(self.proposals).items() if not one.fit
        } | scores

    def take_last_run(self, series: str) -> None:
        if series in self.proposals:
            return
        if found := self._encoded.predicted(series, self._cohort.image(series)):
            self.proposals.setdefault(series, Proposal(packed(found.outline), found.confidence or 0.0))

    def learn(self, series: str) -> None:
        """Take up or drop its mask, for the next `refit`."""
        self.examples.pop(series, None)
        if series in self._encoded and (mask := self._cohort.mask(series)) and not mask.boxed:
            indices = training_slices(outline := mask.lesion_voxels(), SLICES_A_SERIES)
            features = self._encoded[series].only(indices)
            self.examples[series] = with_target(features, indices, outline, mask)

    def refit(self) -> None:
        """Unless the last run's detector is the better one.

        It never learns from its own proposals, since those of its first poor heads would soon take over.
        """
        model, examples = (
            self._encoded.model,
            [one for one in self.examples.values() if one.features.seen.any()],
        )
        ill, healthy = ([one for one in examples if bool(one.target.any()) == kind] for kind in (True, False))
        ahead = len(examples) > model.metadata["labelled"] and not needs_probe(self._cohort.anatomy, len(ill))
        if not ill or not (ahead or self.head or all(one.fit for one in dict(self.proposals).values())):
            return
        self._lesions = len(ill)
        pictures = np.median([len(one.features) for one in examples]) == 1
        labelled = [one for kind in (ill, healthy) for one in kind[-(_PICTURES if pictures else _VOLUMES) :]]
        settings = replace(
            HeadSettings.of(self._cohort.config["detect"], self._recipe, corrects=False), alarms=None
        )
        assert model.projection
        start = Linear.untrained(model.projection.variances)
        if self.head and isinstance(self.head.decoder, Linear):
            start = self.head.decoder
        if pictures:
            head = linear_head(start, [], labelled, settings)
        else:
            head = fit_head([], labelled, None, start, None, settings)
        self.head, self.fit = replace(head, width=head.width * may_refine(model.traits)), self.fit + 1

    def score(self, series: str) -> float:
        """By the head alone."""
        head = self.head
        assert head
        values = head.cells(self._encoded[series])
        score = confidence_in(head.thresholds(values), values, head.thresholds, 1, head.knows_healthy)
        self._scores[series], self.scored[series] = score, self.fit
        return score

    def propose(self, series: str) -> None:
        image, features, fit = self._cohort.image(series), self._encoded[series], self.fit
        found = self._encoded.model.predict(image, features, 0, self.head)
        confidence = found.confidence or 0.0
        self._kept[series] = confidence / max(self.score(series), 1e-3)
        self.proposals[series] = Proposal(packed(found.outline), confidence, fit, len(self.examples))
