"""A detector's 3D networks: for each fold of the patients, one at each scale."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import cycle
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from scipy import ndimage

from lesionprobe.anatomy.checks import scan_of
from lesionprobe.anatomy.protocol import WithCropImplants, WithMasses
from lesionprobe.anatomy.scans import Scan
from lesionprobe.base.hardware import pick_device
from lesionprobe.base.jobs import log, progress
from lesionprobe.base.workers import workers
from lesionprobe.detection.networks.unet import Network
from lesionprobe.detection.networks.unet_fit import fit_network
from lesionprobe.detection.networks.volume_samples import (
    VolumeSample,
    ceiling_of,
    coarse_samples,
    lesion_samples,
    scan_samples,
)
from lesionprobe.detection.networks.voxels import COARSE, FINE, MIDDLE, Box, Scale, windowed, without_gaps
from lesionprobe.detection.probe.planes import FLOOR, MAP_SIZE
from lesionprobe.detection.probe.samples import by_image, generator_of
from lesionprobe.detection.settings import FitSettings
from lesionprobe.files.upgrades import upgraded_networks
from lesionprobe.imaging.images import Image
from lesionprobe.imaging.view import View

_SCALES = {"fine": FINE, "middle": MIDDLE, "coarse": COARSE}
_MIRRORS = ((), (0, 2), (1, 2), (0, 1), (0,), (1,), (2,), (0, 1, 2))  # the axes that each pass flips
_CROPS_A_COPY = 32
_FINE_SHARE = 0.7
_DOUBT = 2.0  # in logits: how far a fine network, which sees only part of a large lesion, can pull it down
_RARER = 1.0  # in logits: masses are rarer than nodules, but as common in training
_SURE, _BY_PLACE = 2.0, (-1.5, 2.5)  # the logit from which a mass gains, and the most that it loses and gains


class Outlined(NamedTuple):
    """An image whose lesions are known. `outline` reads them, as bool (slices, rows, columns)."""

    image: Image
    outline: Callable[[], np.ndarray]


@dataclass(frozen=True)
class Networks:
    """At each scale, a network has not seen the fold of its number. Only `fine` is never empty.

    They see `windowed` values up to the `ceiling`, and a scan is mirrored in at least that many `passes`.
    """

    fine: Sequence[Network]
    middle: Sequence[Network]
    coarse: Sequence[Network]
    ceiling: float
    passes: int = 6

    def without(self, fold: int) -> Self:
        """Only those that have not seen that fold."""
        return replace(self, **{name: getattr(self, name)[fold : fold + 1] for name in _SCALES})

    def by_scale(self, scan: Scan, device: str = "auto") -> dict[str, np.ndarray]:
        """The mean logits of each scale, as float32 (slices, 256, 256)."""
        (filled, rows), chosen = without_gaps(scan), pick_device(device)
        logits = {
            name: self._mean(networks, scale, filled, chosen)
            for name, scale in _SCALES.items()
            if (networks := getattr(self, name))
        }
        if self.middle and self.coarse:
            logits["coarse"] += _by_place(logits["coarse"], filled.organ)
        return {name: own[rows] for name, own in logits.items()}

    def save(self, path: str | Path) -> None:
        state = {
            f"{name}/{fold}/{key}": value.cpu().contiguous()
            for name in _SCALES
            for fold, network in enumerate(getattr(self, name))
            for key, value in network.state_dict().items()
        }
        save_file(state, path, {"about": json.dumps({"ceiling": self.ceiling, "passes": self.passes})})

    @classmethod
    def open(cls, path: str | Path) -> Self:
        states: dict[str, dict[int, dict[str, torch.Tensor]]] = {name: {} for name in _SCALES}
        for name, value in load_file(path).items():
            kind, fold, key = name.split("/")
            states[kind].setdefault(int(fold), {})[key] = value
        with safe_open(path, "pt") as file:
            about = upgraded_networks(file.metadata())
        by_scale = {name: [Network.of(own[fold]) for fold in sorted(own)] for name, own in states.items()}
        return cls(by_scale["fine"], by_scale["middle"], by_scale["coarse"], **about)

    def _mean(
        self, networks: Sequence[Network], scale: Scale, scan: Scan, device: torch.device
    ) -> np.ndarray:
        box = Box.around(scan, scale)
        voxels = windowed(scan.window, box.voxels_of(scan, scan.values), self.ceiling).to(device)
        near, mirrors = box.near(scan).to(device), _MIRRORS[: self.passes if scale.mirrored else 1]
        passes = zip(range(max(len(networks), len(mirrors))), cycle(networks), cycle(mirrors))
        logits = [
            one.to(device).logits(voxels.flip(axes), near.flip(axes)).flip(axes) for _, one, axes in passes
        ]
        return box.to_maps(scan, torch.stack(logits).mean(dim=0).cpu())


def _by_place(masses: np.ndarray, organ: np.ndarray) -> np.ndarray:
    """What is added to the logits of `masses`. A sure one with the organ above and below it goes to the top.

    Beyond that lie the diaphragm and the bowel, whose shapes differ too much for a few scans to teach them.
    """
    wide = ndimage.maximum_filter(organ, (1, 7, 7))
    between = np.maximum.accumulate(wide) & np.maximum.accumulate(wide[::-1])[::-1]
    parts, step = ndimage.label(masses > -1)[0], len(masses[0]) // len(organ[0])
    inside = between.repeat(step, 1).repeat(step, 2)[parts > 0]
    enclosed = 2 * np.bincount(parts[parts > 0], inside, 1) > np.bincount(parts[parts > 0], minlength=1)
    peaks = np.zeros(len(enclosed), np.float32)
    np.maximum.at(peaks, parts[parts > 0], masses[parts > 0])
    return (1.5 * (enclosed * peaks - _SURE)).clip(*_BY_PLACE)[parts]


def joined(logits: Mapping[str, np.ndarray], probe: np.ndarray) -> np.ndarray:
    """One score from `Networks.by_scale`. The `probe`'s logits serve only where there is no middle scale."""
    fine, second = logits["fine"], logits.get("middle", probe)
    if "middle" in logits:
        fine = np.maximum(fine, second - _DOUBT)
    score = (1 - _FINE_SHARE) * second + _FINE_SHARE * fine
    return np.maximum(score, np.maximum(logits["coarse"] - _RARER, FLOOR)) if "coarse" in logits else score


def fit_networks(
    images: Sequence[Image],
    outlined: Sequence[Outlined],
    fold_of: Mapping[str, int],
    settings: FitSettings,
    device: str = "auto",
) -> Networks | None:
    """On implants in the `images`, which have no gaps, and on the real lesions of the `outlined` ones.

    A patient without a fold teaches every network. None if fewer than two folds can take an implant.
    """
    anatomy, ceiling = settings.scaling.anatomy, ceiling_of(settings.scaling.anatomy)
    outline_of = {one.image.checksum: one.outline for one in outlined}

    def samples_of(image: Image) -> Iterator[tuple[Scale, VolumeSample]]:
        scan, lesions = scan_of(anatomy, image, settings.scaling.limits(image)), None
        if image.checksum in outline_of:
            view = View.of(image.grid)
            lesions = np.stack([view.coverage(own, MAP_SIZE) > 0 for own in outline_of[image.checksum]()])
        rng = generator_of(image, settings.seed + 1)
        yield from scan_samples(image.patient, scan, anatomy, rng, lesions)
        if isinstance(anatomy, WithMasses):
            copies = max(min(round(COARSE.share * settings.crops) // _CROPS_A_COPY, 160) // len(images), 2)
            yield from (
                (COARSE, one) for one in coarse_samples(image.patient, scan, anatomy, ceiling, copies, rng)
            )

    def lesions_of(image: Image) -> Iterator[tuple[Scale, VolumeSample]]:
        limits = (
            anatomy.traits.window if isinstance(anatomy, WithCropImplants) else settings.scaling.limits(image)
        )
        return lesion_samples(image, outline_of[image.checksum](), limits, ceiling)

    chosen = pick_device(device)
    scans = [(scale, one.to(chosen)) for scale, one in by_image(samples_of, images, "preparing scans")]
    real = by_image(lesions_of, [one.image for one in outlined], "cutting out lesions")
    real = [(scale, one.to(chosen)) for scale, one in real]
    log.info("%d real lesions teach the networks", sum(scale == FINE for scale, _ in real))
    scales = [
        scale
        for scale in _SCALES.values()
        if len(
            {fold_of[one.patient] for own, one in scans if own == scale and len(one.lesions) + len(one.sites)}
        )
        > 1
    ]
    if FINE not in scales:
        return None

    def fit(scale: Scale, fold: int) -> Network:
        own_scans, own_real = (
            [one for own, one in samples if own == scale and fold_of.get(one.patient) != fold]
            for samples in (scans, real)
        )
        paint = anatomy.implant_crops if isinstance(anatomy, WithCropImplants) else None
        crops = max(round(scale.share * settings.crops), 1)
        return fit_network(own_scans, own_real, scale, crops, settings.seed + fold, paint, ceiling)

    jobs = [(scale, fold) for scale in scales for fold in range(max(fold_of.values()) + 1)]
    with workers() as pool:
        fitted = list(progress(pool.map(fit, *zip(*jobs, strict=True)), "networks", len(jobs)))
    fine, middle, coarse = (
        [one for (own, _), one in zip(jobs, fitted, strict=True) if own == scale]
        for scale in _SCALES.values()
    )
    return Networks(fine, middle, coarse, ceiling)
