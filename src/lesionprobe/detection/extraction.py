"""Run a detector's backbone, its first probe and any 3D networks over one image."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np
import torch
from torch.nn import functional

from lesionprobe.anatomy.checks import refusal_of, scan_of
from lesionprobe.anatomy.scaling import AnatomyScaling
from lesionprobe.anatomy.scans import Scan
from lesionprobe.base.errors import InputError
from lesionprobe.base.jobs import progress
from lesionprobe.detection.features import KIND, Features, probability_of, to_cells
from lesionprobe.detection.head.feature_pool import evenly
from lesionprobe.detection.head.projection import Projection
from lesionprobe.detection.model import HeldOut, Model
from lesionprobe.detection.networks.ensemble import joined
from lesionprobe.detection.probe.canvas_encoder import CanvasEncoder
from lesionprobe.detection.probe.planes import CELLS, FLOOR, MAP_SIZE, Plane, Planes, as_canvas
from lesionprobe.files.storage import HeldStore, Source, open_store
from lesionprobe.imaging import images
from lesionprobe.imaging.channels import repainted
from lesionprobe.imaging.images import Image
from lesionprobe.imaging.refusals import refusal

_SAMPLED_PLANES = 8  # They tell whether an image is unlike the fitting ones, where no score needs tokens.


def cohort_features(model: Model, held_out: HeldOut, source: Source) -> HeldStore:
    """The store of a series of the cohort that `model` was fitted on, or else of the reason why not."""
    store = open_store(source, images.KIND)
    if store.attrs["status"] != "ok":
        return refusal(KIND, store.attrs["reason"])
    image = Image(store)
    try:
        return extract_features(model, image, held_out).store(image.patient, image.checksum)
    except InputError as error:
        return refusal(KIND, str(error))


def checked_scan(model: Model, image: Image) -> Scan:
    """Raises InputError for what the detector cannot read, which must not pass as free of lesions."""
    anatomy, wanted = model.scaling.anatomy, model.sequences
    if reason := refusal_of(anatomy, image):
        raise InputError(reason)
    if len(image.sequences) != len(wanted):
        has, fitted = (
            f"the channels {', '.join(names)}" if names else "one channel"
            for names in (image.sequences, wanted)
        )
        raise InputError(f"it has {has}, and the detector was fitted on {fitted}")
    scan = scan_of(anatomy, image, model.scaling.limits(image))
    if not scan.organ.any():
        raise InputError(f"no {anatomy.traits.organ} was found in it")
    return scan


class _Canvases:
    """The arrays of `Features`, which are filled slice by slice."""

    def __init__(self, count: int, grid: int, width: int) -> None:
        self._grid, self._tokens = grid, torch.zeros(count, grid**2, width, dtype=torch.half)
        self._seen = torch.zeros(count, grid**2, dtype=torch.bool)
        self._pixels = torch.zeros(count, 3, grid * CELLS, grid * CELLS, dtype=torch.half)

    def add(self, index: int, plane: Plane, reduced: torch.Tensor) -> None:
        self._tokens[index, plane.places], self._seen[index, plane.places] = reduced.half(), True
        for channel, cells in enumerate(functional.adaptive_avg_pool2d(plane.patches, CELLS).unbind(1)):
            self._pixels[index, channel] = as_canvas(cells.flatten(1), plane.places, self._grid)

    def features(self, box: Sequence[float], gapless: bool) -> Features:
        tokens, seen = (own.unflatten(1, (self._grid, self._grid)) for own in (self._tokens, self._seen))
        grey = self._pixels[:, 1].contiguous()
        hues = self._pixels[:, ::2] - grey[:, None]
        return Features(tokens, seen, grey, hues, torch.full_like(grey, FLOOR), box, gapless, ood_score=0)


class SliceEncoding(NamedTuple):
    """Some slices of an image. `tokens` has (patches, blocks, width) for each of the `planes`, by its row."""

    planes: dict[int, Plane]
    tokens: list[torch.Tensor]
    cut: Planes
    slices: int

    def features(self, projection: Projection, columns: Sequence[int]) -> Features:
        """For training, from those of its blocks that the `projection` was fitted on."""
        canvases = _Canvases(self.slices, self.cut.grid, projection.axes.shape[1])
        for (row, plane), tokens in zip(self.planes.items(), self.tokens, strict=True):
            canvases.add(row, plane, projection.standardise(tokens[:, columns]) @ projection.axes)
        return canvases.features(self.cut.box, gapless=False)


def encode_slices(
    encoder: CanvasEncoder,
    image: Image,
    scaling: AnatomyScaling,
    indices: Sequence[int],
    blocks: Sequence[int],
) -> SliceEncoding:
    """Of the slices `indices`, which ascend. Those without the organ have no plane."""
    scan = scan_of(scaling.anatomy, image, limits := scaling.limits(image), indices)

    def in_colour(row: int, grey: np.ndarray) -> np.ndarray:
        return repainted(image, indices[row], limits, grey, None)

    cut = encoder.planes(scan, "axial", in_colour if image.channels else None)
    planes = {int(np.abs(scan.positions - plane.at_mm).argmin()): plane for plane in cut}
    return SliceEncoding(
        planes, [encoder.tokens(plane, blocks) for plane in planes.values()], cut, len(indices)
    )


def extract_features(
    model: Model, image: Image, held_out: HeldOut | None = None, scan: Scan | None = None
) -> Features:
    """With `held_out`, by the probe and the networks that have not seen the image's patient."""
    scan, encoder, projection = scan or checked_scan(model, image), model.encoder, model.projection
    probe, networks = model.probe, model.networks
    if held_out and (fold := held_out.fold_of.get(image.patient)) is not None:
        probe, networks = probe and held_out.probes[fold], networks and networks.without(fold)
    if networks and networks.middle and scan.whole:
        probe = None
    views, grid = scan.views(model.metadata["settings"]["views"]), encoder.grid

    def in_colour(index: int, grey: np.ndarray) -> np.ndarray:
        return repainted(image, index, model.scaling.limits(image), grey, None)

    colour = in_colour if image.channels and model.metadata["channels"] else None
    cuts = {view: encoder.planes(scan, view, colour) for view in views}
    canvases = _Canvases(len(scan.positions), grid, projection.axes.shape[1] if projection else 0)
    total = torch.zeros(1)

    def scored(planes: Planes, view: str) -> Iterator[tuple[float, torch.Tensor, torch.Tensor]]:
        nonlocal total
        wanted = evenly(planes.positions, _SAMPLED_PLANES) if model.by_networks_alone else planes.positions
        for plane in (one for one in map(planes.cut, progress(wanted, view)) if len(one.places)):
            encoded = encoder.tokens(plane, model.metadata["settings"]["blocks"])
            if projection and view == "axial":
                standard = projection.standardise(encoded)
                canvases.add(
                    int(np.abs(scan.positions - plane.at_mm).argmin()), plane, standard @ projection.axes
                )
                total = total + standard.sum(dim=0)
            if probe:
                yield plane.at_mm, plane.places, probe(encoded)

    logits = reduce(np.add, (cuts[view].spread(scored(cuts[view], view)) for view in views))
    logits /= np.float32(len(views))
    if networks and (scan.whole or not probe):
        logits = joined(networks.by_scale(scan, model.device), logits)
    features, alone = canvases.features(cuts["axial"].box, scan.gapless), not model.recipe.neighbours
    return replace(
        features,
        first=to_cells(logits, features.box, grid * CELLS).clamp(FLOOR, -FLOOR),
        ood_score=projection.distance(total / features.seen.sum())
        if projection and features.seen.any()
        else 0,
        maps=probability_of(logits),
        positions=scan.positions,
        cell_mm=scan.side_mm / MAP_SIZE,
        surrounded=scan.surrounded | alone,
        whole=scan.gapless if alone else scan.whole,
    )
