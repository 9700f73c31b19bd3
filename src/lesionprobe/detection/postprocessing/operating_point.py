"""The score that lets a stated number of false alarms a scan pass, from scans whose lesions are not known."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from scipy import special

from lesionprobe.base.jobs import log
from lesionprobe.detection.features import Features
from lesionprobe.detection.head.segmentation_head import Head
from lesionprobe.detection.postprocessing.outlines import Thresholds
from lesionprobe.detection.postprocessing.peaks import merge_peaks

_RANKS = (6, 30)  # candidates a scan: mostly false, yet near enough to the top to follow its slope
_LEAST = 1e-4
_THINNER = 1.8  # In real chests, the surest false alarms are about this much rarer than that line has them.


def passing_score(scores: Sequence[np.ndarray], alarms: float) -> float | None:
    """From each scan's candidates' `scores`. None if there are too few to tell.

    The first candidates may be real lesions, so they cannot be counted. The later ones are false, and their
    number falls by about the same factor with each step of the logit. That line is followed up to `alarms`.

    >>> scores = [special.expit(2 - np.log(np.arange(1, 41)))]  # One passes a logit of 2.
    >>> round(special.logit(passing_score(scores, 1)).item(), 6)
    2.0
    """
    logits = -np.sort(-special.logit(np.concatenate([[], *scores]).clip(max=1 - 1e-6)))
    rates = np.arange(1, len(logits) + 1) / max(len(scores), 1)
    used = (_RANKS[0] <= rates) & (rates <= _RANKS[1])
    if not used.any() or rates[used][-1] < 2 * _RANKS[0]:
        return None
    return float(special.expit(np.polyval(np.polyfit(np.log(rates[used]), logits[used], 1), np.log(alarms))))


def with_operating_point(head: Head, scans: Iterable[Features], alarms: float) -> Head:
    """With thresholds that outline the candidates that pass. The `scans` have no gaps."""
    scores = [
        merge_peaks(head.maps(scan), scan.positions, scan.cell_mm, 2 * _RANKS[1], _LEAST).scores
        for scan in scans
    ]
    passing = passing_score(scores, _THINNER * alarms)
    if passing is None:
        log.warning("too few candidates in scans without gaps for an operating point; those outlined pass")
        return head
    return replace(
        head,
        thresholds=Thresholds(min(head.thresholds.threshold, passing / 2), head.thresholds.keep, passing),
    )
