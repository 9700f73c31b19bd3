"""Fit the detector's first probe and its 3D networks, on implants in unlabelled scans."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch

from lesionprobe.base.errors import InputError
from lesionprobe.base.jobs import log, progress
from lesionprobe.detection.crossfit import fit_by_block, fit_folds
from lesionprobe.detection.features import LungEncoder
from lesionprobe.detection.lessons import Examples, Lesson, by_image, encode_lessons, image_lessons
from lesionprobe.detection.networks import Networks, fit_networks
from lesionprobe.detection.probe import Probe, fit_probe
from lesionprobe.detection.projection import Projection
from lesionprobe.detection.settings import FitSettings, ProbeSettings
from lesionprobe.imaging.images import Image
from lesionprobe.scoring.sampling import assign_folds
from lesionprobe.statistics.auroc import Ranking

_CHOICE_PLANES = 96
_THRESHOLD_TOKENS = 40_000
_ENOUGH_DICE = 0.45


@dataclass(frozen=True)
class Fit:
    """`final` has seen every fitting patient, and `held_out[fold_of[patient]]` has not seen that one.

    `precision` is each block's average precision on held-out implants, if they chose the blocks.
    `modalities` are those of the fitting images. `threshold` gives the best Dice on held-out implants.
    Only a 3D anatomy has `networks`.
    """

    blocks: list[int]
    precision: list[float]
    final: Probe
    held_out: list[Probe]
    fold_of: dict[str, int]
    modalities: Sequence[str] = ("CT",)
    threshold: float = 0.5
    projection: Projection | None = None
    networks: Networks | None = None


def fit_detector(images: Sequence[Image], encoder: LungEncoder, settings: FitSettings) -> Fit:
    """`images` are of different patients, and none is refused by the anatomy of `settings`."""
    lessons = _lessons(images, settings, encoder)
    patients = {lesson.patient for lesson in lessons if lesson.labels.any()}
    if len(patients) < 2:
        wanted = "axial chest CT" if settings.anatomy == "chest" else "images that take synthetic lesions,"
        raise InputError(
            f"The detector needs {wanted} of at least two patients, and this cohort has {len(patients)}. "
            f"Its anatomy is {settings.anatomy}, which cohort.anatomy can change."
        )
    in_3d = settings.load_anatomy().traits.in_3d
    chooses = in_3d and not settings.blocks
    precision = _precision_by_block(lessons, encoder, settings.seed) if chooses else []
    blocks = around_best(precision) if chooses else sorted(settings.blocks) or later_blocks(encoder.depth)
    if blocks[-1] > encoder.depth:
        raise InputError(f"config: detect.blocks: the backbone has only {encoder.depth} blocks.")
    log.info("blocks %s; precision on held-out implants %s", blocks, [round(one, 3) for one in precision])
    examples = encode_lessons(progress(lessons, "embedding implants"), encoder, blocks)
    fold_of = assign_folds(patients, min(settings.folds, len(patients)))
    # A hidden layer learns the implants' artefacts, so in 2D it is taken only where the tokens demand it.
    for hidden in (settings.probe.hidden,) if in_3d else (0, settings.probe.hidden):
        chosen = _cross_fit(examples, fold_of, replace(settings.probe, hidden=hidden), settings.seed)
        log.info("with %d hidden units, Dice on held-out implants is %.3f", hidden, chosen.dice)
        if chosen.dice >= _ENOUGH_DICE:
            break
    final = fit_probe(*examples[:2], examples.rows_of(patients), chosen.settings, settings.seed)
    modalities = sorted({image.modality for image in images if image.patient in patients})
    projection = Projection.fit(examples.tokens)
    del examples, lessons  # The networks need the memory.
    networks = fit_networks(images, fold_of, settings) if in_3d and settings.crops else None
    probes = final, chosen.held_out
    return Fit(blocks, precision, *probes, fold_of, modalities, chosen.threshold, projection, networks)


def later_blocks(depth: int) -> list[int]:
    """Those at a half, two thirds and five sixths of the depth, where large real lesions are told best.

    >>> later_blocks(12), later_blocks(4)
    ([6, 8, 10], [2, 3, 4])
    """
    return sorted({-(-depth * sixths // 6) for sixths in (3, 4, 5)})


def around_best(precision: Sequence[float]) -> list[int]:
    """The best block and those two before and after it, counted from 1."""
    best = 1 + max(range(len(precision)), key=precision.__getitem__)
    return [block for block in (best - 2, best, best + 2) if 1 <= block <= len(precision)]


def _lessons(images: Sequence[Image], settings: FitSettings, encoder: LungEncoder) -> list[Lesson]:
    def lessons_of(image: Image) -> Iterator[Lesson]:
        count = -(-settings.planes // len(images))
        return image_lessons(image, count, settings, encoder.patch, not encoder.leaves_patches_out)

    return by_image(lessons_of, images, "implanting")


def _precision_by_block(lessons: Iterable[Lesson], encoder: LungEncoder, seed: int) -> list[float]:
    """Of linear probes, each on the half of the patients that it has not seen."""
    axial = [lesson for lesson in lessons if lesson.view == "axial" and lesson.labels.any()]
    axial = axial[:: -(-len(axial) // _CHOICE_PLANES)]
    examples = encode_lessons(progress(axial, "choosing blocks"), encoder, range(1, encoder.depth + 1))
    labels = examples.labels.any(dim=1, keepdim=True)
    logits = fit_by_block(examples._replace(labels=labels), seed).logits
    cases = labels.numpy()[:, 0], np.zeros(len(labels), int), 1
    return [Ranking(column, *cases).average_precision() for column in logits.numpy().T]


class _CrossFit(NamedTuple):
    """`dice` is over the cells of all held-out implants, at the best `threshold`."""

    settings: ProbeSettings
    held_out: list[Probe]
    threshold: float
    dice: float


def _cross_fit(
    examples: Examples, fold_of: Mapping[str, int], settings: ProbeSettings, seed: int
) -> _CrossFit:
    held_out, thresholds = fit_folds(examples, fold_of, settings, seed), torch.arange(1, 20) / 20
    common, total = torch.zeros(2, len(thresholds))
    for fold, probe in enumerate(held_out):
        rows = examples.rows_of(name for name in fold_of if fold_of[name] == fold)
        for part in rows[:: -(-len(rows) // _THRESHOLD_TOKENS)].split(4096):
            above = probe(examples.tokens[part]).sigmoid()[..., None] > thresholds
            common += above[examples.labels[part]].sum(dim=0)
            total += above.sum(dim=(0, 1)) + examples.labels[part].sum()
    dice, best = (2 * common / total.clamp(min=1)).max(dim=0)
    return _CrossFit(settings, held_out, round(float(thresholds[best]), 2), float(dice))
