"""One series' scores, candidates and truth, side by side, for the detector and for its controls."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from lesionprobe.anatomy.protocol import WithTextures
from lesionprobe.detection import features
from lesionprobe.detection import prediction as predictions
from lesionprobe.detection.head.segmentation_head import Head
from lesionprobe.detection.model import Model
from lesionprobe.detection.postprocessing.candidates import MEASURES, find_candidates
from lesionprobe.detection.prediction import Prediction
from lesionprobe.detection.probe.planes import MAP_SIZE
from lesionprobe.evaluation.detector.controls import GRID, Bank, Controls
from lesionprobe.evaluation.detector.nodules import find_nodules
from lesionprobe.evaluation.detector.outline_dice import (
    LEVELS,
    counted,
    levels_of,
    overlap,
    overlaps_by_level,
)
from lesionprobe.evaluation.patch_masks import POSITIVE, UNJUDGED, slice_labels
from lesionprobe.files.storage import HeldStore, Source, Store, open_store
from lesionprobe.imaging import masks
from lesionprobe.imaging.images import open_image
from lesionprobe.imaging.refusals import refusal
from lesionprobe.imaging.view import View
from lesionprobe.scoring.scorer_names import BRIGHT, CENTRE, DARK
from lesionprobe.supervision.real_lesions import teaches_as_crop

KIND = "judged"
_PLACES = 64
_CONTROL_REACH_MM = 25


def held_out_prediction(model: Model, heads: Mapping[str, Head], paths: Mapping[str, Source]) -> Store:
    """The store `prediction` or, if that holds the user's own outline, that of the patient's head."""
    found = open_store(paths["prediction"], predictions.KIND)
    if found.attrs["source"] == predictions.AUTOMATIC:
        return found
    if (store := open_store(paths["features"], features.KIND)).attrs["status"] != "ok":
        return refusal(predictions.KIND, store.attrs["reason"])
    image, extracted = open_image(paths["image"]), features.open_features(store)
    return model.predict(image, extracted, found.attrs["most"], heads[image.patient]).store()


def evaluate_series(
    controls: Controls, bank: Bank, paths: Mapping[str, Source], missing_mask: str
) -> HeldStore:
    """`paths` name the stores `image`, `mask` and `prediction`.

    Each array is (slices, 256), but for `surrounded`. The lesions, the candidates, their `unit` and the
    names of the anatomy's `regions` and `controls` are attributes. `_overlaps` are of the outlines.
    """
    found, marked = open_store(paths["prediction"], predictions.KIND), open_store(paths["mask"], masks.KIND)
    if reason := marked.attrs.get("reason"):
        return refusal(KIND, reason)
    known = marked.attrs["labelled"] or missing_mask == "negative"
    if (reason := found.attrs.get("reason")) and not known:
        return refusal(KIND, reason)
    image = open_image(paths["image"])
    if not known:
        # The names give a cohort without any mask the rows of its empty tables.
        regions, plain = controls.anatomy_maps(image, [image.grid.shape[0] // 2])
        return refusal(KIND, "it has no mask", regions=list(regions), controls=list(plain))
    if reason and teaches_as_crop(controls.anatomy, image):
        return refusal(KIND, reason, crop=True)
    mask, view, count = masks.Mask(marked, image), View.of(image.grid), image.grid.shape[0]
    anatomy = controls.anatomy
    textures, texture = (
        (anatomy.textures, anatomy.texture) if isinstance(anatomy, WithTextures) else ((), None)
    )
    truth = {"nodules": find_nodules(image, mask, texture).to_numpy().tolist(), "unit": image.unit}
    labels = np.zeros((count, GRID**2), np.int8)
    for index in {*mask.lesion_slices, *mask.ignored_slices}:
        labels[index] = slice_labels(mask, index, GRID)
    labels[:, ~view.unpadded(GRID).ravel()] = UNJUDGED
    if reason:
        # Its lesions are misses. Nobody has looked at the rest, so that earns no credit.
        missed = np.where(labels == POSITIVE, labels, UNJUDGED).astype(np.int8)
        return HeldStore(KIND, {"status": "refused", "reason": reason, **truth}, {"labels": missed})
    prediction = predictions.open_prediction(found, image)
    regions, plain = controls.anatomy_maps(image, range(count))
    plain |= controls.baselines(image)
    others, shared = {"knn": controls.knn(image, bank), **plain}, controls.shared_maps(image)
    candidates = _candidates(prediction, others, mask) if prediction.whole else {}
    attrs = {
        "status": "ok",
        "whole": prediction.whole,
        "regions": list(regions),
        "controls": list(plain),
        **truth,
    }
    attrs |= {"textures": list(textures), "passing": prediction.thresholds.passing, "candidates": candidates}
    organ = [np.ones((count, 1, 1)), *regions.values()][-1]
    inside = np.maximum(view.coverage(np.ones(image.grid.shape[1:], bool), GRID).ravel(), 1e-6)
    brightness = (_by_patch(shared[BRIGHT], np.mean) / inside).astype(
        np.float32
    )  # Padding must not darken it.
    arrays = {"labels": labels, "surrounded": prediction.surrounded, BRIGHT: brightness, DARK: 1 - brightness}
    arrays |= {
        CENTRE: _by_patch(shared[CENTRE], np.mean),
        **_overlaps(counted(prediction.outline, mask), mask, others | shared, organ),
    }
    arrays |= {
        name: _by_patch(maps, np.max)
        for name, maps in {"default": prediction.maps, **regions, **others}.items()
    }
    return HeldStore(KIND, attrs, arrays)


def _candidates(
    prediction: Prediction, controls: Mapping[str, np.ndarray], mask: masks.Mask
) -> dict[str, list[list[float]]]:
    """The position and the score of each, for the detector and each control. An ignored one is no alarm."""
    image, tables = prediction.image, {"default": prediction.candidates.table}
    # A control's map may be flat over a whole lung, which must not become one candidate.
    reach = prediction.traits.reach_mm
    traits = replace(prediction.traits, reach_mm=reach and min(reach, _CONTROL_REACH_MM))
    for name, maps in controls.items():
        heights = np.maximum(maps - np.median(maps), 0)  # The usual value of knn is not 0.
        tables[name] = find_candidates(image, heights, prediction.most, traits, passing=1, least=0).table
    columns = [*MEASURES[image.unit][:3], "score"]
    for name, table in tables.items() if mask.ignored_slices else ():
        places = table[["slice_index", "row", "column"]].to_numpy(int)
        tables[name] = table[
            np.array([not mask.ignored(at)[row, column] for at, row, column in places], bool)
        ]
    return {name: table[columns].to_numpy(float).tolist() for name, table in tables.items()}


def _by_patch(values: np.ndarray, pooled: Callable[..., np.ndarray]) -> np.ndarray:
    side = values.shape[1] // GRID
    return pooled(values.reshape(-1, GRID, side, GRID, side), axis=(2, 4)).reshape(len(values), -1)


def _overlaps(
    outline: np.ndarray, mask: masks.Mask, controls: Mapping[str, np.ndarray], organ: np.ndarray
) -> dict[str, np.ndarray]:
    """`NAME.overlap` and, for each slice, `NAME.top`: whether it has an outline, or a control's top level.

    A control outlines only within the `organ` (slices, 16, 16), as the detector does. `places` (2, 64, 64)
    holds the lesion's voxels and all voxels of each place in a slice, for the control `position`.
    """
    truth, view = mask.lesion_voxels(), View.of(mask.grid)
    found: dict[str, Any] = {
        "default.overlap": np.array(overlap(outline, truth)),
        "default.top": outline.any(axis=(1, 2)),
    }
    voxels_a_cell = (view.side_mm / MAP_SIZE) ** 2 / math.prod(view.spacing)
    inside = voxels_a_cell * view.coverage(np.ones(truth.shape[1:], bool), MAP_SIZE)
    places = np.stack([np.zeros_like(inside), len(truth) * inside])
    for name in controls:
        found[f"{name}.overlap"], found[f"{name}.top"] = (
            np.zeros((2, LEVELS)),
            np.zeros(len(truth), np.uint16),
        )
    for index, own in enumerate(truth):
        lesion = voxels_a_cell * view.coverage(own, MAP_SIZE)
        places[0] += lesion
        within = (_on_map(organ[index]) > 0) & (inside > 0.99 * voxels_a_cell)
        if index in mask.ignored_slices:
            ignored = view.coverage(mask.ignored(index), MAP_SIZE)
            within, places[1] = within & (ignored < 0.5), places[1] - voxels_a_cell * ignored
        for name, values in controls.items():
            levels = levels_of(_on_map(values[index])[within])
            found[f"{name}.overlap"] += overlaps_by_level(levels, lesion[within], inside[within])
            found[f"{name}.top"][index] = levels.max(initial=0)
    return found | {"places": places.reshape(2, _PLACES, -1, _PLACES, MAP_SIZE // _PLACES).sum(axis=(2, 4))}


def _on_map(square: np.ndarray) -> np.ndarray:
    return square.repeat(MAP_SIZE // len(square), 0).repeat(MAP_SIZE // len(square), 1)
