"""Fit a head on a user's outlines, on pseudo-labels, or on both, and set its thresholds.

The outlines come as arrays from `lesionprobe.supervision`: nothing here opens a mask.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np
import torch
from scipy import ndimage, special

from lesionprobe.base.jobs import log, progress
from lesionprobe.base.workers import one_thread
from lesionprobe.detection.features import Features, Labelled, in_cells
from lesionprobe.detection.head.decoder import fit_decoder
from lesionprobe.detection.head.linear import Cells, Linear
from lesionprobe.detection.head.many_lesions import are_many, fit_by_lesion
from lesionprobe.detection.head.segmentation_head import Head
from lesionprobe.detection.head.self_training import Unlabelled, pseudo_labels
from lesionprobe.detection.postprocessing.outlines import Thresholds
from lesionprobe.detection.refiner.protocol import Refiner
from lesionprobe.detection.settings import HeadSettings

_LINEAR = Thresholds(0.3, keep=0.1, rival=0.8, relative=True)
_MANY = _LINEAR._replace(keep=0, rival=0.4)
_ON_PROBE = Thresholds(0.15, keep=0.5, relative=True)  # Of a real lesion, a probe on implants sees the core.
_EARLY = Thresholds(0.35, keep=0.5, relative=True)
_EARLY_IN_VOLUMES = _EARLY._replace(threshold=0.25)  # Their peak is higher, and no refiner widens them again.
_LEVELS = (0.4, 0.3, 0.5, 0.2, 0.6, 0.7)  # of a network, in order of preference
_WORTH = 0.01  # the Dice that thresholds must gain over those that are preferred
_RULE_SERIES = 32
_PSEUDO_WEIGHT = 0.3
_PSEUDO_A_PATIENT = 10  # In the network's batches, one real outline counts as this many pseudo-labels.
_REFINED_ROUNDS, _REFINED_SERIES = 2, 96
_CELLS, _MOST_CELLS = 400, 20_000  # drawn from a labelled slice, and from all of them
_FOLDS = 5
_FAINT, _FAINT_UNLABELLED = 0.2, 0.35  # of a usual lesion's peak, below which nothing is outlined


@one_thread()
def fit_linear(start: Linear, labelled: Sequence[Labelled], seed: int) -> Linear:
    """On outlines alone, of which one at least holds a lesion. `start` may be an earlier fit."""
    return start.refitted(_draw(start, labelled, seed))


def fit_head(
    unlabelled: Sequence[Unlabelled],
    labelled: Sequence[Labelled],
    first: Head | None,
    start: Linear,
    refiner: Refiner | None,
    settings: HeadSettings,
) -> Head:
    """From series without outlines and series with them. Either may be empty.

    Args:
        first: the probe on implants, if self-training is to start from it. With neither it nor a lesion,
            the head is empty.
        start: an untrained or an earlier linear head.
        refiner: the one that will draw the edges, if any.
    """
    labelled = [
        one._replace(target=one.target * in_cells(one.features.seen))
        for one in labelled
        if one.features.seen.any()
    ]
    lesions, pseudo = [one for one in labelled if one.target.any()], list[Labelled]()
    if not (first or lesions):
        return Head()
    pictures = [one for one in unlabelled if len(one.features) == 1]
    in_pictures = np.median([len(features) for features, _ in (*unlabelled, *labelled)] or [1]) == 1
    if are_many(labelled) and not (in_pictures or settings.adds):
        return fit_by_lesion(start, labelled, settings)
    head = first or linear_head(fit_linear(start, labelled, settings.seed), [], labelled, settings)
    # A round with the refiner teaches more, and costs more.
    refined = _REFINED_ROUNDS if refiner and in_pictures else 0
    plain = settings.rounds if first else 0 if refined else _REFINED_ROUNDS
    early = _EARLY if in_pictures else _EARLY_IN_VOLUMES
    for turn in progress(range(plain + refined if settings.rounds and unlabelled else 0), "self-training"):
        pool, own = unlabelled if turn < plain else pictures[:_REFINED_SERIES], head
        if first and turn < plain:
            own = replace(head, thresholds=early if turn else _ON_PROBE, blend=settings.blend)
        found = pseudo_labels(own, pool, None if turn < plain else refiner, labelled=not first)
        if not any(one.target.any() for one in found):
            break
        pseudo, start = found, head.decoder if isinstance(head.decoder, Linear) else start
        # The probe may have found the wrong thing, so its pseudo-labels must not outweigh real ones.
        weight = min(len(lesions) / len(pseudo), _PSEUDO_WEIGHT) if first and lesions else _PSEUDO_WEIGHT
        head = linear_head(start, pseudo, labelled, settings, weight)
        log.info("round %d: %d pseudo-labels, %s", turn + 1, len(pseudo), head.thresholds)
    outlined = lesions or [one for one in pseudo if one.target.any()]
    if not outlined:
        return head
    if refined and not settings.adds:
        return head if head.decoder else linear_head(start, [], labelled, settings)
    steps = round(settings.steps * min(1 + len(labelled) / 40, 5))
    with one_thread():
        decoder = fit_decoder(_mixed(pseudo, labelled), settings.adds, steps, settings.seed, settings.device)
    head = Head(decoder, Thresholds(), settings.blend, _width(outlined), len(lesions) < len(labelled))
    keeps = (0,) if are_many(labelled) else settings.keeps
    return replace(_with_best_thresholds(head, outlined, keeps), width=head.width * bool(refiner))


def held_out_dice(start: Linear, series: Sequence[Labelled], seed: int) -> np.ndarray:
    """(series,): each one's Dice under a linear head that was fitted on the others. All hold a lesion."""
    visible = [one for one in series if (one.target * in_cells(one.features.seen)).any()]
    cells, dice = _draw(start, visible, seed, evenly=False), np.zeros(len(series))
    for place, one in enumerate(visible if len(visible) > 1 else ()):
        dice[place] = _dice(Head(start.refitted(cells[:place] + cells[place + 1 :])), one, [_LINEAR])[0]
    return dice


def _dice(head: Head, series: Labelled, tried: Sequence[Thresholds]) -> list[float]:
    values, truth = head.cells(series.features), series.target.float().numpy()
    outlines = (thresholds(values) for thresholds in tried)
    return [2 * truth[outline].sum() / (truth.sum() + outline.sum()) for outline in outlines]


@one_thread()
def linear_head(
    start: Linear,
    pseudo: Sequence[Labelled],
    labelled: Sequence[Labelled],
    settings: HeadSettings,
    weight: float = 0,
) -> Head:
    """`weight` is that of a pseudo-label.

    Its passing score comes from the peaks of labelled series, each under a head that has not seen it.
    """
    real = _draw(start, labelled, settings.seed)
    healthy, found = (
        np.array([not one.target.any() for one in labelled], bool),
        sum(bool(one.target.any()) for one in pseudo),
    )
    # Series that only seem healthy must not outweigh the lesions, or each round would find fewer.
    clean = 1 if healthy.any() else min(found / max(len(pseudo) - found, 1), 1)
    drawn = _draw(start, pseudo, settings.seed, _CELLS // 4, evenly=not healthy.all())
    others = [one.weighted(weight * (1 if one.target.any() else clean)) for one in drawn]
    linear = start.refitted(real + others)
    outlined = [one for one in labelled if one.target.any()] or [one for one in pseudo if one.target.any()]
    peaks = np.zeros(len(labelled))
    for fold in np.array_split(np.argsort(np.arange(len(labelled)) % _FOLDS), _FOLDS):
        rest = [one for place, one in enumerate(real) if place not in fold] + others
        unseen = linear.refitted(rest) if len(fold) and any(one.target.any() for one in rest) else linear
        peaks[fold] = [_peak(Head(unseen, blend=settings.blend), labelled[place].features) for place in fold]
    ill = peaks[~healthy] if (~healthy).any() else [_peak(Head(linear), one.features) for one in outlined]
    passing = (_FAINT if (~healthy).any() else _FAINT_UNLABELLED) * float(np.median(ill))
    if healthy.any():
        passing = float(
            special.expit(np.mean([np.median(special.logit(own)) for own in (ill, peaks[healthy])]))
        )
        # A few healthy images that look ill must not cost a larger share of the lesions than theirs.
        passing = min(passing, float(np.quantile(ill, healthy.mean()))) if (~healthy).any() else passing
    thresholds = (_MANY if are_many(labelled) else _LINEAR)._replace(peak=round(passing, 4))
    return Head(linear, thresholds, settings.blend, _width(outlined), bool(healthy.any()))


def _peak(head: Head, features: Features) -> float:
    return float(np.clip(head.cells(features).max(), 1e-6, 1 - 1e-6))


def _draw(
    head: Linear, series: Sequence[Labelled], seed: int, a_slice: int = _CELLS, evenly: bool = True
) -> list[Cells]:
    """`evenly`, the lesions of all pictures weigh alike. By area, one huge lesion would decide the head."""
    sizes = np.array(
        [float(one.target.sum(dtype=torch.float32)) * (evenly and len(one.target) == 1) for one in series]
    )
    usual = np.exp(np.log(sizes[sizes > 0]).mean()) if sizes.any() else 0
    wanted = np.array([a_slice * len(one.features) ** 0.7 for one in series])
    counts = np.ceil(wanted * min(_MOST_CELLS / max(wanted.sum(), 1), 1)).astype(int).tolist()
    emphases = [usual / size if size else 1 for size in sizes.tolist()]
    return [
        head.draw(one, count, seed, float(own))
        for one, count, own in zip(series, counts, emphases, strict=True)
    ]


def _width(series: Sequence[Labelled]) -> float:
    """The median of the longer side of each series' widest lesion, as a share of a map's side."""
    widths = []
    for features, target in series:
        boxes = ndimage.find_objects(ndimage.label((target >= target.max() / 2).numpy())[0])
        cells = max(side.stop - side.start for box in boxes for side in box[1:])
        widths.append(cells / target.shape[1] * features.box[2])
    return round(float(np.median(widths)), 3)


def _with_best_thresholds(head: Head, series: Sequence[Labelled], keeps: Sequence[float]) -> Head:
    """The thresholds with the highest mean Dice on the `series`, which all have a lesion."""
    tried = [Thresholds(threshold, keep) for keep, threshold in product(keeps, _LEVELS)]
    means = np.mean([_dice(head, one, tried) for one in series[:: -(-len(series) // _RULE_SERIES)]], axis=0)
    return replace(head, thresholds=tried[int(np.argmax(means >= means.max() - _WORTH))])


def _mixed(
    pseudo: Sequence[Labelled], labelled: Sequence[Labelled]
) -> list[tuple[Sequence[Labelled], float]]:
    weight = min(len(pseudo) / (_PSEUDO_A_PATIENT * len(labelled)), 1) if labelled else 1
    return [(members, share) for members, share in ((pseudo, weight), (labelled, 1)) if members]
