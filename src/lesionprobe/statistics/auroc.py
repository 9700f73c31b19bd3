"""AUROC, with DeLong's interval over patches and a jackknife interval over patients."""

from functools import cached_property

import numpy as np
from scipy import special

from lesionprobe.statistics.intervals import Estimate, jackknife
from lesionprobe.statistics.maxima import difference
from lesionprobe.statistics.pair_sums import PairSums


class Ranking:
    """How scores rank positives against negatives. Ties count half.

    `scores`, boolean `labels` and `patients` (codes below `patient_count`) are all (patches,). Without a
    positive or a negative, every result is NaN.
    """

    def __init__(
        self, scores: np.ndarray, labels: np.ndarray, patients: np.ndarray, patient_count: int
    ) -> None:
        if not np.isfinite(scores).all():
            raise ValueError("scores must be finite")
        self._positive, self._negative = scores[labels], scores[~labels]
        self._positive_patient, self._negative_patient = patients[labels], patients[~labels]
        self.positives = np.bincount(self._positive_patient, minlength=patient_count)
        self.negatives = np.bincount(self._negative_patient, minlength=patient_count)
        self.defined = bool(labels.any() and not labels.all())

    def weighted(self, weights: np.ndarray) -> np.ndarray:
        """The AUROC (resamples,) with patients weighted by `weights` (resamples, patients)."""
        with np.errstate(invalid="ignore"):
            return self._wins.weighted(weights) / ((weights @ self.positives) * (weights @ self.negatives))

    def over_patients(self) -> Estimate:
        return jackknife(self.weighted, self.positives, share=True)

    def minus(self, other: "Ranking", level: float = 0.95) -> Estimate:
        """The paired difference from another scorer on the same patches, with its interval over patients."""
        return difference(self.weighted, other.weighted, self.positives, level)

    def within_patients(self) -> np.ndarray:
        """Each patient's own AUROC, (patients,)."""
        with np.errstate(invalid="ignore"):
            return self._wins.within / (self.positives * self.negatives)

    def delong(self, minus: "Ranking | None" = None, level: float = 0.95) -> Estimate:
        """The AUROC, or its paired difference from another scorer's on the same patches."""
        if not self.defined:
            return Estimate(np.nan)
        placements = self._placements
        if minus is not None:
            placements = tuple(own - other for own, other in zip(placements, minus._placements, strict=True))
        value = float(placements[0].mean())
        if min(map(len, placements)) < 2:
            return Estimate(value)
        variance = sum(part.var(ddof=1) / len(part) for part in placements)
        reach = special.ndtri((1 + level) / 2) * np.sqrt(variance)
        return Estimate(value, max(value - reach, 0.0 if minus is None else -1.0), min(value + reach, 1.0))

    def average_precision(self) -> float:
        """The mean, over positives, of the precision among all patches that score at least as high."""
        if not self.defined:
            return np.nan
        hits, alarms = (
            len(scores) - np.searchsorted(np.sort(scores), self._positive)
            for scores in (self._positive, self._negative)
        )
        return float(np.mean(hits / (hits + alarms)))

    def precision_over_patients(self) -> Estimate:
        """`average_precision`, with its interval."""
        if not self.defined:
            return Estimate(np.nan)
        hits, alarms = (
            np.array(
                [len(own) - np.searchsorted(np.sort(own), self._positive) for own in _by_patient(*group)],
                float,
            )
            for group in (
                (self._positive, self._positive_patient, self.positives),
                (self._negative, self._negative_patient, self.negatives),
            )
        )

        def statistic(weights: np.ndarray) -> np.ndarray:
            precision = weights @ hits / np.maximum(weights @ (hits + alarms), 1)
            return np.average(precision, axis=1, weights=weights[:, self._positive_patient])

        return jackknife(statistic, self.positives, share=True)

    def curve(self) -> tuple[np.ndarray, np.ndarray]:
        """The corners of the ROC curve: false and true positive rates, from (0, 0) to (1, 1)."""
        thresholds = np.unique(self._positive)[::-1]
        rates = []
        for scores in (np.sort(self._negative), np.sort(self._positive)):
            below = np.stack(
                [np.searchsorted(scores, thresholds, side) for side in ("right", "left")], axis=1
            )
            rates.append(np.r_[0, 1 - below.ravel() / len(scores), 1])
        return rates[0], rates[1]

    @cached_property
    def _placements(self) -> tuple[np.ndarray, ...]:
        """For each positive, the share of negatives below it. For each negative, of positives above it."""
        return (
            np.add(*places_among(np.sort(self._negative), self._positive)) / 2 / len(self._negative),
            1 - np.add(*self._places) / 2 / len(self._positive),
        )

    @cached_property
    def _places(self) -> np.ndarray:
        return places_among(np.sort(self._positive), self._negative)

    @cached_property
    def _wins(self) -> PairSums:
        owners = self._positive_patient[np.argsort(self._positive)]
        steps = [(own, 0.5) for own in self._places]
        return PairSums(owners, self._negative_patient, steps, len(self.positives))


def places_among(ordered: np.ndarray, values: np.ndarray) -> np.ndarray:
    """(2, values): how many of `ordered`, which is ascending, are below each value, and how many not above.

    >>> places_among(np.array([1, 2, 2]), np.array([2, 0, 5])).tolist()
    [[1, 0, 3], [3, 0, 3]]
    """
    order, places = np.argsort(values), np.empty((2, len(values)), int)
    values = values[order]  # Sorting and then searching takes a third of the time of searching alone.
    places[0, order] = ordered.searchsorted(values, "left")
    places[1, order] = ordered.searchsorted(values, "right")
    return places


def _by_patient(scores: np.ndarray, patients: np.ndarray, counts: np.ndarray) -> list[np.ndarray]:
    return np.split(scores[np.argsort(patients, kind="stable")], np.cumsum(counts)[:-1])
