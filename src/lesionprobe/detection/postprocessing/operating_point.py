"""The score that lets a stated number of false alarms a scan pass, from scans whose lesions are not known."""

import math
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
_EXTRA = 0.68  # Half of all scans have two false alarms when the mean is this much above one.


def passing_score(scores: Sequence[np.ndarray], alarms: float) -> float | None:
    """From each scan's candidates' `scores`. None if there are too few to tell.

    The first candidates may be real lesions, so it takes the lower of two estimates. One goes by the usual
    scan's next candidate after as many as may pass, and holds if that scan has a lesion or none. The other
    follows the later candidates, which are false, in a line up to `alarms`. It is too strict in real chests,
    where the surest false alarms are rarer than that, but any number of lesions leaves it alone.

    >>> scores = [special.expit(2 - np.log(np.arange(1, 41)))]
    >>> int((scores[0] > passing_score(scores, 1)).sum())
    1
    """
    logits = -np.sort(-special.logit(np.concatenate([[], *scores]).clip(max=1 - 1e-6)))
    rates = np.arange(1, len(logits) + 1) / max(len(scores), 1)
    used = (_RANKS[0] <= rates) & (rates <= _RANKS[1])
    if not used.any() or rates[used][-1] < 2 * _RANKS[0]:
        return None
    by_line = special.expit(np.polyval(np.polyfit(np.log(rates[used]), logits[used], 1), np.log(alarms)))
    passed = math.ceil(alarms)
    following = [np.sort(np.r_[own, np.zeros(passed + 1)])[-1 - passed] for own in scores]
    # The share of scans with no more false alarms than that, if those are Poisson's.
    share = special.pdtr(passed, alarms + _EXTRA * min(alarms, 1))
    return float(min(by_line, np.quantile(following, share)))


def with_operating_point(head: Head, scans: Iterable[Features], alarms: float) -> Head:
    """With thresholds that outline the candidates that pass. The `scans` have no gaps."""
    scores = [
        merge_peaks(head.maps(scan), scan.positions, scan.cell_mm, 2 * _RANKS[1], _LEAST).scores
        for scan in scans
    ]
    passing = passing_score(scores, alarms)
    if passing is None:
        log.warning("too few candidates in scans without gaps for an operating point; those outlined pass")
        return head
    return replace(
        head,
        thresholds=Thresholds(min(head.thresholds.threshold, passing / 2), head.thresholds.keep, passing),
    )
