"""Fit an outliner on the cohort's own lesions, as the detector itself guesses them.

A probe that was fitted on implants ranks real lesions high, but has learnt the implants' look. Its surest
guesses are real lesions, so a probe fitted on those finds more of them. Outlines that a user has drawn can
be mixed in, but they come as arrays from `lesionprobe.teaching`: nothing here opens a mask.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np
import torch

from lesionprobe.base.jobs import progress
from lesionprobe.detection.canvases import Canvases
from lesionprobe.detection.decoder import Outlined, fit_decoder
from lesionprobe.detection.outliner import Outliner
from lesionprobe.detection.outlines import Rule
from lesionprobe.detection.settings import OutlineSettings

_GUESS_KEEP = 0.5
_THRESHOLDS = (0.4, 0.3, 0.5, 0.2, 0.6, 0.7)  # in order of preference
_WORTH = 0.01  # the Dice that a rule must gain over one that is preferred
_RULE_SERIES = 32
_GUESSES_A_PATIENT = 10  # One real outline counts as this many guessed ones.


def fit_outliner(
    unlabelled: Sequence[Canvases], taught: Sequence[Outlined], rule: Rule, settings: OutlineSettings
) -> Outliner:
    """From series without outlines and series with them. Either may be empty. `rule` is the first probe's."""
    taught = [one for one in taught if one.canvases.seen.any()]
    with_lesion = [one for one in taught if one.target.any()]
    guessed = self_train(unlabelled, taught, settings) if settings.rounds else []
    if not (with_lesion or guessed):
        return Outliner(None, rule)
    steps = round(settings.steps * min(1 + len(taught) / 40, 5))
    decoder = fit_decoder(_mixed(guessed, taught), settings.deep, settings.adds, steps, settings.seed)
    return with_best_rule(Outliner(decoder, rule, settings.blend), with_lesion or guessed, settings.keeps)


def self_train(
    unlabelled: Sequence[Canvases], taught: Sequence[Outlined], settings: OutlineSettings
) -> list[Outlined]:
    """The surest guesses after the last round. The probes between are linear, so they cannot memorise."""

    def refit(guessed: Sequence[Outlined]) -> Outliner:
        steps = 2 * settings.steps // 3
        decoder = fit_decoder(_mixed(guessed, taught), False, settings.adds, steps, settings.seed)
        return Outliner(decoder, blend=settings.blend)

    guessed = guess(Outliner(blend=settings.blend), unlabelled, settings.first_height, settings.sure)
    for _ in progress(range(settings.rounds if guessed else 0), "rounds of self-training"):
        guessed = guess(refit(guessed), unlabelled, settings.height, settings.sure)
    return guessed


def guess(outliner: Outliner, series: Sequence[Canvases], height: float, sure: float) -> list[Outlined]:
    """The strongest parts above `height` times each series' peak, for the `sure` share of the series.

    A guess is surer the higher its peak is, and the less that lies above the height elsewhere.
    """
    found = []
    for canvases in series:
        values = outliner.cells(canvases)
        if peak := float(values.max()):
            outline = Rule(height * peak, _GUESS_KEEP)(values)
            excess = np.maximum(values - height * peak, 0)
            sureness = peak * excess[outline].sum() / excess.sum()
            found.append((sureness, Outlined(canvases, torch.from_numpy(outline).half())))
    found.sort(key=lambda pair: -pair[0])
    return [one for _, one in found[: int(np.ceil(sure * len(found)))]]


def with_best_rule(outliner: Outliner, series: Sequence[Outlined], keeps: Sequence[float]) -> Outliner:
    """The rule with the highest mean Dice on the `series`, which all have a lesion."""
    rules = [Rule(threshold, keep) for keep, threshold in product(keeps, _THRESHOLDS)]
    dice = []
    for canvases, target in series[:: -(-len(series) // _RULE_SERIES)]:
        values, truth = outliner.cells(canvases), target.float().numpy()
        outlines = (rule(values) for rule in rules)
        dice.append([2 * truth[outline].sum() / (truth.sum() + outline.sum()) for outline in outlines])
    means = np.mean(dice, axis=0)
    return replace(outliner, rule=rules[int(np.argmax(means >= means.max() - _WORTH))])


def _mixed(guessed: Sequence[Outlined], taught: Sequence[Outlined]) -> list[tuple[Sequence[Outlined], float]]:
    weight = min(len(guessed) / (_GUESSES_A_PATIENT * len(taught)), 1) if taught else 1
    return [(members, share) for members, share in ((guessed, weight), (taught, 1)) if members]
