"""Overlap between a slice's lesion patches and the highest-scoring tenth of all patches."""

from collections.abc import Sequence

import numpy as np

from lesionprobe.evaluation.patch_masks import POSITIVE
from lesionprobe.evaluation.truth import Truth
from lesionprobe.statistics.intervals import Estimate, mean_over_patients

QUANTILE = 0.9

# The least and the most positive patches of a slice.
SIZES = {"small": (1, 3), "large": (4, np.inf), "any": (1, np.inf)}


def slice_dice(truth: Truth, scores: np.ndarray, region: str) -> tuple[np.ndarray, np.ndarray]:
    """Dice and the number of positive patches, both (slices,). The threshold is pooled over all slices."""
    judged = truth.judged(region)
    threshold = np.quantile(scores[judged], QUANTILE) if judged.any() else np.inf
    flagged, positive = judged & (scores > threshold), judged & (truth.labels == POSITIVE)
    sizes = positive.sum(axis=1)
    return 2 * (flagged & positive).sum(axis=1) / np.maximum(flagged.sum(axis=1) + sizes, 1), sizes


def dice_by_size(pairs: Sequence[tuple[Truth, np.ndarray]], region: str) -> dict[str, tuple[Estimate, int]]:
    """For each of `SIZES`, the mean over seeds and lesion slices, and the number of such slices."""
    dice, sizes = np.concatenate([slice_dice(truth, scores, region) for truth, scores in pairs], axis=1)
    patients = np.concatenate([truth.slices.patient for truth, _ in pairs])
    chosen = {name: (least <= sizes) & (sizes <= most) for name, (least, most) in SIZES.items()}
    return {
        name: (mean_over_patients(dice[rows], patients[rows], share=True), rows.sum() // len(pairs))
        for name, rows in chosen.items()
    }
