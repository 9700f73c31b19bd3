"""Choose the resolution by the labelled lesions' size, and the backbone and its blocks by held-out Dice."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from scipy import ndimage, stats

from lesionprobe.base.jobs import log, progress
from lesionprobe.detection.extraction import SliceEncoding, encode_slices
from lesionprobe.detection.features import Labelled
from lesionprobe.detection.fitting import blocks_at, spread_blocks
from lesionprobe.detection.head.feature_pool import evenly
from lesionprobe.detection.head.fitting import held_out_dice
from lesionprobe.detection.head.linear import Linear
from lesionprobe.detection.head.projection import Projection
from lesionprobe.detection.probe.canvas_encoder import CanvasEncoder
from lesionprobe.detection.settings import FeatureChoice, FitSettings
from lesionprobe.encoders.catalog import Backbone
from lesionprobe.files.storage import Source
from lesionprobe.imaging.images import Image
from lesionprobe.imaging.masks import Mask, open_mask
from lesionprobe.imaging.view import View
from lesionprobe.supervision.labelled_series import with_target

_PATIENTS, _SLICES = 8, 3  # the most that choose, and of each
_LEAST = 3
_ACROSS = 16  # px. A usual lesion is to be seen at least this wide, which is about one patch.
_STEP, _FINEST = 112, 560  # px
_WORTH = 0.02  # the Dice that another choice must gain over the default
_SURE = 0.95


class Candidate(NamedTuple):
    """A backbone, the file of its prepared weights, and the settings with which it would be fitted."""

    backbone: Backbone
    weights: str | Path
    settings: FitSettings


class _Example(NamedTuple):
    image: Image
    mask: Mask
    outline: np.ndarray
    indices: np.ndarray


def choose_features(
    default: FeatureChoice,
    candidates: Sequence[Candidate],
    labelled: Mapping[str, tuple[Image, Source]],
    **compute: str,
) -> tuple[FeatureChoice, dict[str, float], list[str]]:
    """The choice, the Dice of all that were tried, and the patients who moved it from the `default`.

    `labelled` are series' images and masks, of which one at least has a lesion. A box counts as filled. A
    few patients are a noisy guide, so the default gives way only to what is clearly better.
    """
    examples, usual = list(_examples(labelled)), candidates[0].settings.cut.side_px
    needed = _STEP * round(_ACROSS / _usual_width(examples) / _STEP)
    chosen = replace(
        default, side_px=min(needed, _FINEST) if usual and usual < min(needed, _FINEST) else None
    )
    dice: dict[tuple[str, tuple[int, ...]], np.ndarray] = {}
    for backbone, weights, settings in candidates if len(examples) >= _LEAST and not default.probe else ():
        settings = settings.following(chosen)
        encoder = CanvasEncoder(backbone, weights, settings.cut, **compute)
        tried = [sorted(default.blocks)] if default.blocks else _block_sets(encoder.depth)
        if len(tried) * len(candidates) > 1:
            dice |= {
                (backbone.name, tuple(blocks)): own
                for blocks, own in _dice(encoder, settings, examples, tried)
            }
    if dice:
        first = next(iter(dice.values()))
        gains = {key: own - first for key, own in dice.items()}
        margin = stats.t.ppf(_SURE, len(first) - 1)
        better = [key for key, gain in gains.items() if gain.mean() > max(_WORTH, margin * stats.sem(gain))]
        if best := max(better, key=lambda key: gains[key].mean(), default=None):
            chosen = replace(chosen, backbone=best[0], blocks=list(best[1]))
    means = {
        f"{name} {','.join(map(str, blocks))}": round(float(own.mean()), 3)
        for (name, blocks), own in dice.items()
    }
    log.info("held-out Dice %s; chosen: %s", means, chosen)
    return chosen, means, sorted(one.image.patient for one in examples) if chosen != default else []


def _examples(labelled: Mapping[str, tuple[Image, Source]]) -> Iterator[_Example]:
    """One series with a lesion for each patient, in an order that no name affects."""
    taken: set[str] = set()
    for image, source in sorted(labelled.values(), key=lambda pair: pair[0].checksum):
        if (
            len(taken) < _PATIENTS
            and image.patient not in taken
            and (mask := open_mask(source, image)).lesion_slices
        ):
            taken.add(image.patient)
            yield _Example(image, mask, mask.lesion_voxels(), evenly(np.array(mask.lesion_slices), _SLICES))


def _usual_width(examples: Sequence[_Example]) -> float:
    """As a share of the slice's side: the median over patients, and within each over slices and lesions."""
    medians = []
    for image, _, outline, indices in examples:
        view = View.of(image.grid)
        areas = [np.bincount(ndimage.label(outline[index])[0].ravel())[1:] for index in indices]
        # A stray pixel beside a large lesion is no lesion.
        pixels = np.median(np.concatenate([own[own >= own.max() / 100] for own in areas]))
        medians.append(np.sqrt(pixels * np.prod(view.spacing)) / view.side_mm)
    return float(np.median(medians))


def _block_sets(depth: int) -> list[list[int]]:
    """The default, early ones and late ones.

    >>> _block_sets(12)
    [[4, 8, 12], [2, 4, 6], [8, 10, 12]]
    """
    others = (blocks_at(depth, sixths) for sixths in ((1, 2, 3), (4, 5, 6)))
    return list(map(list, dict.fromkeys(map(tuple, (spread_blocks(depth), *others)))))


def _dice(
    encoder: CanvasEncoder, settings: FitSettings, examples: Sequence[_Example], tried: Sequence[list[int]]
) -> Iterator[tuple[list[int], np.ndarray]]:
    """For each set of blocks, each example's Dice under a linear head that was fitted on the others."""
    every, scaling = sorted({block for blocks in tried for block in blocks}), settings.scaling
    encoded: list[SliceEncoding] = []
    for image, _, _, indices in progress(examples, "choosing blocks"):
        encoded.append(encode_slices(encoder, image, scaling, indices.tolist(), every))
    for blocks in tried if any(own.tokens for own in encoded) else ():
        columns = [every.index(block) for block in blocks]
        projection = Projection.fit(torch.cat([one[:, columns] for own in encoded for one in own.tokens]))
        series: list[Labelled] = [
            with_target(own.features(projection, columns), one.indices, one.outline, one.mask)
            for own, one in zip(encoded, examples, strict=True)
        ]
        yield blocks, held_out_dice(Linear.untrained(projection.variances), series, settings.seed)
