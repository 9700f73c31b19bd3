"""An AUROC that compares each positive only with negatives that a control scores alike."""

import numpy as np

from lesionprobe.statistics.auroc import places_among
from lesionprobe.statistics.intervals import Estimate, jackknife
from lesionprobe.statistics.pair_sums import PairSums

BANDS = 20


def control_bands(control: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """A band's number for each patch, (patches,).

    The control is cut at every twentieth of the positives and of the negatives, so that no band is wide for
    either. A value that fills a whole twentieth, such as a lung fraction of 1, is a band of its own.
    """
    shares = np.linspace(0, 1, BANDS + 1)
    cuts = [np.quantile(own, shares) for own in (control[labels], control[~labels]) if len(own)]
    edges = np.unique([edge for own in cuts for edge in own[1:-1]])
    tied = [edge for own in cuts for edge in own[1:][np.diff(own) == 0]]
    return 2 * np.searchsorted(edges, control, "right") - np.isin(control, tied) + 1


class MatchedRanking:
    """The mean, over positives, of the share of their band's negatives that score lower. Ties count half.

    The arguments are those of `Ranking`, and the `control`'s scores. A positive whose band has no negative
    is left out. A score that only repeats the control gets about 0.5.

    >>> control, labels = np.array([0, 0, 0, 1, 1, 1.0]), np.array([0, 0, 1, 0, 1, 1], bool)
    >>> MatchedRanking(control, labels, np.zeros(6, int), 1, control).over_patients().value
    0.5
    """

    def __init__(
        self,
        scores: np.ndarray,
        labels: np.ndarray,
        patients: np.ndarray,
        patient_count: int,
        control: np.ndarray,
    ) -> None:
        bands = control_bands(control, labels)
        rivals = np.bincount(bands[~labels], minlength=bands.max(initial=0) + 1)
        matched = labels & (rivals[bands] > 0)
        self.positives = np.bincount(patients[matched], minlength=patient_count)
        # One sort then puts each band's positives together, in the order of their scores.
        keys = bands * len(scores) + np.unique(scores, return_inverse=True)[1]
        order = np.argsort(keys[matched])
        ordered, band = keys[matched][order], bands[~labels]
        weight = 1 / rivals[band]
        ends = np.searchsorted(ordered, (np.arange(len(rivals)) + 1) * len(scores))[band]
        steps = [*((own, weight / 2) for own in places_among(ordered, keys[~labels])), (ends, -weight)]
        self._wins = PairSums(patients[matched][order], patients[~labels], steps, patient_count)
        of_positives, of_negatives = (
            np.bincount(
                patients[rows] * len(rivals) + bands[rows], minlength=patient_count * len(rivals)
            ).reshape(patient_count, -1)
            for rows in (matched, ~labels)
        )
        self._in_bands = of_positives.astype(float), of_negatives / np.maximum(rivals, 1)

    def weighted(self, weights: np.ndarray) -> np.ndarray:
        """The AUROC (resamples,) with patients weighted by `weights` (resamples, patients)."""
        positives, negatives = (weights @ own for own in self._in_bands)
        won, pairs = self._wins.weighted(weights), (positives * negatives).sum(axis=1)
        # Rounded, since sums that cancel leave a perfect score a hair from 1.
        return np.divide(won, pairs, out=np.full(len(won), np.nan), where=pairs > 0).round(12).clip(0, 1)

    def over_patients(self) -> Estimate:
        return jackknife(self.weighted, self.positives, share=True)
