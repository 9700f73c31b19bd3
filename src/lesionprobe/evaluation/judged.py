"""One series' scores, candidates and truth, side by side, for the detector and for its controls."""

from pathlib import Path

import numpy as np
import pandas as pd

from lesionprobe.detection import maps
from lesionprobe.detection.candidates import POSITION, TABLE, find_candidates
from lesionprobe.detection.controls import GRID, Controls
from lesionprobe.evaluation.nodules import find_nodules
from lesionprobe.evaluation.patch_masks import UNJUDGED, patch_labels
from lesionprobe.files.storage import Store, put_array, write_store
from lesionprobe.files.tables import read_table
from lesionprobe.imaging import masks
from lesionprobe.imaging.images import open_image
from lesionprobe.imaging.refusals import write_refusal
from lesionprobe.imaging.view import View

KIND = "judged"


def judge_series(
    controls: Controls,
    paths: dict[str, str],
    missing_mask: str,
    most: int,
    output: str | Path,
) -> None:
    """`paths` name the `image`, `mask`, `probabilities` and `bank` stores, and the folder of `candidates`.

    Each array is (slices, 256), but for `surrounded`. The lesions, the candidates and the names of the
    anatomy's `regions` and `controls` are attributes.
    """
    found, marked = Store(paths["probabilities"], maps.KIND), Store(paths["mask"], masks.KIND)
    if reason := found.attrs.get("reason") or marked.attrs.get("reason"):
        return write_refusal(output, KIND, reason)
    image = open_image(paths["image"])
    if not marked.attrs["labelled"] and missing_mask != "negative":
        # The names give a cohort without any mask the rows of its empty tables.
        regions, plain = controls.anatomy_maps(image, [image.grid.shape[0] // 2])
        return write_refusal(output, KIND, "it has no mask", regions=list(regions), controls=list(plain))
    probabilities = maps.open_probabilities(found)
    mask, view, count = masks.Mask(marked, image), View.of(image.grid), image.grid.shape[0]
    regions, plain = controls.anatomy_maps(image, range(count))
    others = {"knn": controls.knn(image, paths["bank"]), **plain}
    candidates: dict[str, pd.DataFrame] = {}
    if probabilities.whole:
        candidates["default"] = read_table(Path(paths["candidates"], TABLE))
        for name, values in others.items():
            # A peak's height counts from the usual value, which for knn is not 0.
            heights = np.maximum(values - np.median(values), 0)
            candidates[name] = find_candidates(image, heights, most, 0, probabilities.traits).table
    labels = np.zeros((count, GRID**2), np.int8)
    for index in mask.lesion_slices:
        labels[index] = patch_labels(mask.readers(index), view, GRID)
    labels[:, ~view.unpadded(GRID).ravel()] = UNJUDGED
    with write_store(output, KIND) as store:
        store.attrs.update(
            status="ok",
            whole=probabilities.whole,
            regions=list(regions),
            controls=list(plain),
            nodules=find_nodules(image, mask).to_numpy().tolist(),
            candidates={
                name: own[[*POSITION, "score"]].to_numpy(float).tolist() for name, own in candidates.items()
            },
        )
        put_array(store, "labels", labels)
        put_array(store, "surrounded", probabilities.surrounded)
        for name, values in {"default": probabilities.values, **regions, **others}.items():
            side = values.shape[1] // GRID
            put_array(
                store, name, values.reshape(count, GRID, side, GRID, side).max(axis=(2, 4)).reshape(count, -1)
            )
