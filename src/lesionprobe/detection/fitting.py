"""Fit a detector's first stage: the projection, and any probe and 3D networks. It opens no mask.

Every random draw goes by an image's pixels, not by its name, so arrays and their files give one detector.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from lesionprobe.anatomy.checks import refusal_of
from lesionprobe.anatomy.scans import is_whole
from lesionprobe.base.cohort_label import cohort_label
from lesionprobe.base.errors import InputError
from lesionprobe.base.jobs import log, progress
from lesionprobe.base.workers import workers
from lesionprobe.detection.extraction import encode_slices
from lesionprobe.detection.head.feature_pool import evenly
from lesionprobe.detection.head.projection import Projection
from lesionprobe.detection.head.segmentation_head import Head
from lesionprobe.detection.metadata import FORMAT_VERSION, Metadata
from lesionprobe.detection.model import HeldOut, Model
from lesionprobe.detection.networks.ensemble import Outlined, fit_networks
from lesionprobe.detection.postprocessing.outlines import Thresholds
from lesionprobe.detection.probe.canvas_encoder import CanvasEncoder
from lesionprobe.detection.probe.crossfit import fit_by_block, fit_folds
from lesionprobe.detection.probe.samples import Examples, Sample, by_image, encode_samples, image_samples
from lesionprobe.detection.probe.token_probe import Probe, fit_probe
from lesionprobe.detection.refiner.loading import NONE
from lesionprobe.detection.settings import FitSettings, ProbeSettings
from lesionprobe.encoders.catalog import Backbone
from lesionprobe.files.storage import Source, open_store
from lesionprobe.imaging.images import KIND, Image
from lesionprobe.statistics.auroc import Ranking

_CHOICE_PLANES, _PROJECTION_PLANES = 96, 64
_THRESHOLD_TOKENS = 40_000
_ENOUGH_DICE = 0.45


def choose_images(sources: Iterable[Source], settings: FitSettings) -> list[Image]:
    """One image each of about `settings.scans` patients, among the stores that the anatomy accepts."""
    stores = (store for source in sources if (store := open_store(source, KIND)).attrs["status"] == "ok")
    chosen: dict[str, Image] = {}
    for image in map(Image, sorted(stores, key=lambda store: store.attrs["checksum"])):
        slices = sum(other.grid.shape[0] for other in chosen.values())
        if len(chosen) >= settings.scans and slices >= settings.recipe.slices_an_image * settings.scans:
            break
        is_blank = image.intensity_range[0] == image.intensity_range[1]  # It would take no implant.
        if image.patient not in chosen and not is_blank and not refusal_of(settings.scaling.anatomy, image):
            chosen[image.patient] = image
    return list(chosen.values())


def fit_first_stage(
    images: Sequence[Image],
    backbone: Backbone,
    weights: str | Path,
    settings: FitSettings,
    outlined: Sequence[Outlined] = (),
    **compute: str,
) -> tuple[Model, HeldOut]:
    """`images` come from `choose_images`. `compute` has the `device` and the `precision`.

    Only 3D networks learn from the `outlined` images. Beside them, a probe serves only scans with gaps.
    """
    encoder = CanvasEncoder(backbone, weights, settings.cut, **compute)
    if max(settings.blocks, default=0) > encoder.depth:
        raise InputError(f"config: detect.blocks: the backbone has only {encoder.depth} blocks.")
    whole, networks, traits = list(filter(is_whole, images)), None, settings.scaling.anatomy.traits
    # Whoever will be scored needs a fold. Those with whole scans come first, so that each fold gets some.
    scored = [one.image for one in outlined if not refusal_of(settings.scaling.anatomy, one.image)]
    fold_of = in_turn((image.patient for image in [*whole, *images, *scored]), settings.folds)
    if settings.recipe.networks and settings.crops and len(whole) > 1:
        networks = fit_networks(whole, outlined, fold_of, settings, compute.get("device", "auto"))
    if networks:
        settings = replace(settings, probe=len(whole) < len(images), views=["axial"])
    elif settings.recipe.networks and settings.crops:
        log.warning("no 3D networks: they need implants in scans without gaps, of two patients or more")
    if settings.probe:
        stage = _with_probe(images, encoder, settings, fold_of if networks else None)
    else:
        stage = _without_probe(images, encoder, settings)._replace(
            held_out=HeldOut([], fold_of if networks else {})
        )
    fold_of = stage.held_out.fold_of
    numbers = {
        name: getattr(settings, name) for name in ("seed", "scans", "planes", "folds", "views", "crops")
    }
    used = [image for image in images if image.patient in fold_of or not fold_of]
    probe = stage.probe and asdict(ProbeSettings(stage.probe.hidden))
    metadata = Metadata(
        format_version=FORMAT_VERSION,
        fitted_on=cohort_label(image.patient for image in used),
        backbone=asdict(replace(backbone, weights=None)),
        anatomy=settings.anatomy,
        scaling={"method": settings.scaling.method, "window": settings.scaling.window},
        traits=asdict(traits),
        modalities=sorted({image.modality for image in used}),
        channels=max([list(image.channels) for image in images], key=len),
        settings=numbers | {"blocks": stage.blocks, "cut": asdict(settings.cut), "probe": probe},
        implant_precision_by_block=stage.precision,
        dice_by_features={},
        refiner=NONE,
        sha256={},
        threshold=stage.threshold,
        labelled=0,
        strangeness=None,
        files={},
    )
    parts = stage.probe, stage.projection, networks, Head(None, Thresholds(stage.threshold))
    model = Model(metadata, Path(weights), settings.scaling, *parts, **compute)  # type: ignore[arg-type]
    model.encoder = encoder
    return model, stage.held_out


class _Stage(NamedTuple):
    """`precision` is that of each block on held-out implants, if those chose the `blocks`."""

    blocks: list[int]
    projection: Projection
    probe: Probe | None
    held_out: HeldOut
    threshold: float
    precision: list[float]


def _without_probe(images: Sequence[Image], encoder: CanvasEncoder, settings: FitSettings) -> _Stage:
    blocks, sample = sorted(settings.blocks) or spread_blocks(encoder.depth), images[:_PROJECTION_PLANES]

    def tokens_of(image: Image) -> list[torch.Tensor]:
        indices = evenly(np.arange(image.grid.shape[0]), -(-_PROJECTION_PLANES // len(images)))
        return encode_slices(encoder, image, settings.scaling, indices.tolist(), blocks).tokens

    with workers(encoder.side_by_side) as pool:
        tokens = [
            one
            for own in progress(pool.map(tokens_of, sample), "sampling tokens", len(sample))
            for one in own
        ]
    if not tokens:
        raise InputError(
            f"No {settings.scaling.anatomy.traits.organ} was found in any image. Check cohort.anatomy."
        )
    return _Stage(
        blocks, Projection.fit(torch.cat(tokens)), None, HeldOut([], {}), Thresholds().threshold, []
    )


def _with_probe(
    images: Sequence[Image], encoder: CanvasEncoder, settings: FitSettings, fold_of: dict[str, int] | None
) -> _Stage:
    recipe, traits = settings.recipe, settings.scaling.anatomy.traits

    def samples_of(image: Image) -> Iterator[Sample]:
        return image_samples(image, -(-settings.planes // len(images)), settings, encoder)

    samples = by_image(samples_of, images, "implanting")
    patients = list(dict.fromkeys(sample.patient for sample in samples if sample.labels.any()))
    if len(patients) < 2:
        raise InputError(
            f"The detector needs images of at least two patients in whose {traits.organ} a synthetic "
            f"{traits.noun} can be implanted, and this cohort has {len(patients)}. Its anatomy is "
            f"{settings.anatomy}, which cohort.anatomy can change."
        )
    chooses = recipe.chooses_blocks and not settings.blocks
    precision = _precision_by_block(samples, encoder, settings.seed) if chooses else []
    blocks = around_best(precision) if chooses else sorted(settings.blocks) or later_blocks(encoder.depth)
    log.info("blocks %s; precision on held-out implants %s", blocks, np.round(precision, 3))
    examples = encode_samples(samples, encoder, blocks)
    fold_of = fold_of or in_turn(patients, settings.folds)
    for hidden in recipe.hidden:
        chosen = _cross_fit(examples, fold_of, ProbeSettings(hidden), settings.seed)
        log.info("with %d hidden units, Dice on held-out implants is %.3f", hidden, chosen.dice)
        if chosen.dice >= _ENOUGH_DICE:
            break
    probe = fit_probe(*examples[:2], examples.rows_of(patients), chosen.settings, settings.seed)
    held_out = HeldOut(chosen.held_out, fold_of)
    return _Stage(blocks, Projection.fit(examples.tokens), probe, held_out, chosen.threshold, precision)


def in_turn(patients: Iterable[str], folds: int) -> dict[str, int]:
    return {patient: place % folds for place, patient in enumerate(dict.fromkeys(patients))}


def blocks_at(depth: int, sixths: Iterable[int]) -> list[int]:
    """The distinct blocks at those sixths of the depth, rounded up and counted from 1."""
    return sorted({-(-depth * share // 6) for share in sixths})


def later_blocks(depth: int) -> list[int]:
    """Those at a half, two thirds and five sixths of the depth, where large real lesions are told best.

    >>> later_blocks(12), later_blocks(4)
    ([6, 8, 10], [2, 3, 4])
    """
    return blocks_at(depth, (3, 4, 5))


def spread_blocks(depth: int) -> list[int]:
    """Those at a third, two thirds and the end, from which a head learns real outlines best.

    >>> spread_blocks(12), spread_blocks(4)
    ([4, 8, 12], [2, 3, 4])
    """
    return blocks_at(depth, (2, 4, 6))


def around_best(precision: Sequence[float]) -> list[int]:
    """The best block and those two before and after it, counted from 1."""
    best = 1 + max(range(len(precision)), key=precision.__getitem__)
    return [block for block in (best - 2, best, best + 2) if 1 <= block <= len(precision)]


def _precision_by_block(samples: Iterable[Sample], encoder: CanvasEncoder, seed: int) -> list[float]:
    """Of linear probes, each on the half of the patients that it has not seen."""
    axial = [sample for sample in samples if sample.view == "axial" and sample.labels.any()]
    axial = axial[:: -(-len(axial) // _CHOICE_PLANES)]
    examples = encode_samples(axial, encoder, range(1, encoder.depth + 1))
    labels = examples.labels.any(dim=1, keepdim=True)
    halves = in_turn(examples.patients.tolist(), 2)
    logits = fit_by_block(examples._replace(labels=labels), halves, seed).logits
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
        for part in rows[:: max(-(-len(rows) // _THRESHOLD_TOKENS), 1)].split(4096):
            above = probe(examples.tokens[part]).sigmoid()[..., None] > thresholds
            common += above[examples.labels[part]].sum(dim=0)
            total += above.sum(dim=(0, 1)) + examples.labels[part].sum()
    dice, best = (2 * common / total.clamp(min=1)).max(dim=0)
    return _CrossFit(settings, held_out, round(float(thresholds[best]), 2), float(dice))
