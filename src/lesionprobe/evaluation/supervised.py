"""Scores that are learned from other patients' real masks: a backbone's ceiling, and the control `position`.

They lie here, apart from the label-free code, and no selector or bank ever sees them.
"""

from collections.abc import Sequence
from functools import reduce
from operator import add

import numpy as np
import pandas as pd

from lesionprobe.base.jobs import progress
from lesionprobe.base.spans import spans
from lesionprobe.evaluation.patch_masks import POSITIVE
from lesionprobe.evaluation.truth import Truth
from lesionprobe.files.shards import Shards
from lesionprobe.scoring.sampling import assign_folds
from lesionprobe.scoring.scorer_names import POSITION, SUPERVISED
from lesionprobe.scoring.scores import Scores
from lesionprobe.statistics.discriminant import ClassSums

FOLDS = 5
SHRINKAGE = 0.1
_SLICES_AT_ONCE = 128
_NO_FOLD = -1
_TOO_FEW = "There are no `{}` rows: it needs outlined lesions of other patients."


def score_position(teaching: Truth, draws: Sequence[pd.DataFrame]) -> list[Scores]:
    """`position_scores` for each draw of slices."""
    found = [Scores(slices, teaching.labels.shape[1]) for slices in draws]
    for scores in found:
        values = position_scores(teaching, scores.slices)
        if np.isnan(values).any():
            scores.notes.append(_TOO_FEW.format(POSITION))
        else:
            scores.add(POSITION, 0, values)
    return found


def position_scores(teaching: Truth, slices: pd.DataFrame) -> np.ndarray:
    """(slices, patches): the mean patch mask of the other patients' lesion slices, or NaN without any.

    Each of those patients counts alike, however many slices they have.
    """
    positive = teaching.labels == POSITIVE
    lesions = positive.any(axis=1)
    masks = pd.DataFrame(positive[lesions]).groupby(teaching.slices.patient.to_numpy()[lesions]).mean()
    others = slices.patient.to_numpy()[:, None] != masks.index.to_numpy()
    with np.errstate(invalid="ignore"):
        return others @ masks.to_numpy(float) / others.sum(axis=1, keepdims=True)


def score_supervised(tokens: Shards, teaching: Truth, draws: Sequence[pd.DataFrame]) -> list[Scores]:
    """For each draw of slices, a linear discriminant of lesion and healthy tokens at every block.

    The patients of `teaching` are left out in five groups, and any other patient meets them all. A score is
    in deviations above the mean healthy token, so that the groups' probes share a scale.
    """
    depth, patches, _ = tokens.shape("tokens")
    patients = teaching.slices.patient
    outlined = set(patients[(teaching.labels == POSITIVE).any(axis=1)])
    fold_of = assign_folds(patients, FOLDS) | assign_folds(outlined, FOLDS)
    found = [Scores(slices, patches) for slices in draws]
    folds = [slices.patient.map(fold_of).fillna(_NO_FOLD).to_numpy(int) for slices in draws]
    wanted = np.unique(np.concatenate(folds)).tolist()
    if not all(any(fold_of[name] != fold for name in outlined) for fold in wanted):
        for scores in found:
            scores.notes.append(_TOO_FEW.format(SUPERVISED))
        return found
    for layer in progress(range(depth), "supervised probes"):
        origin = tokens.read("tokens", teaching.slices[:1], layer)[0].mean(axis=0, dtype=np.float32)
        sums = _sums(tokens, layer, origin, teaching, patients.map(fold_of).to_numpy())
        probes = {fold: _probe([own for key, own in sums.items() if key != fold]) for fold in wanted}
        for scores, own_folds in zip(found, folds, strict=True):
            values = [
                (own - origin) @ probes[fold][0] - probes[fold][1]
                for span in spans(len(own_folds), _SLICES_AT_ONCE)
                for own, fold in zip(
                    tokens.read("tokens", scores.slices[span], layer), own_folds[span], strict=True
                )
            ]
            scores.add(SUPERVISED, layer + 1, np.array(values))
    return found


def _sums(
    tokens: Shards, layer: int, origin: np.ndarray, teaching: Truth, folds: np.ndarray
) -> dict[int, ClassSums]:
    sums: dict[int, ClassSums] = {}
    judged, positive = teaching.judged("all"), teaching.labels == POSITIVE
    for span in spans(len(folds), _SLICES_AT_ONCE):
        read = tokens.read("tokens", teaching.slices[span], layer)
        for fold in np.unique(folds[span]).tolist():
            chosen = judged[span] & (folds[span] == fold)[:, None]
            part = ClassSums.of(read[chosen] - origin, positive[span][chosen], 2)
            sums[fold] = sums[fold] + part if fold in sums else part
    return sums


def _probe(parts: Sequence[ClassSums]) -> tuple[np.ndarray, float]:
    """Weights (width,), and what they give the mean healthy token."""
    sums = reduce(add, parts)
    weights = sums.weights(SHRINKAGE) @ [-1, 1]
    weights /= np.sqrt(max(weights @ sums.covariance @ weights, 1e-24))
    return weights.astype(np.float32), float(weights @ sums.means[0])
