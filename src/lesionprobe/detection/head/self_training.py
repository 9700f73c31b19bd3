"""Learn from the cohort's own lesions, as the detector itself finds them.

A head that was fitted on implants, or on five outlines, ranks most real lesions high. Its surest outlines,
the *pseudo-labels*, are real lesions, so a head fitted on those too finds more of them. Nothing here opens a
mask.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from lesionprobe.base.workers import workers
from lesionprobe.detection.features import Features, Labelled, to_cells
from lesionprobe.detection.head.segmentation_head import Head
from lesionprobe.detection.postprocessing.confidence import confidence_in
from lesionprobe.detection.refiner.protocol import Refiner
from lesionprobe.detection.refiner.refinement import refine
from lesionprobe.detection.refiner.windows import Squares

_SURE = 0.7  # of the series with an outline, whose pseudo-labels are learnt from
_CLEAN = 0.6  # A series whose peak stays below this share of the passing score is learnt from as healthy.


class Unlabelled(NamedTuple):
    features: Features
    squares: Squares


def pseudo_labels(head: Head, series: Sequence[Unlabelled], refiner: Refiner | None) -> list[Labelled]:
    """The surest of the `head`'s outlines, as a `refiner` redraws them, and the clearly healthy series."""

    def labelled(one: Unlabelled) -> tuple[float, float, Labelled]:
        features, thresholds = one.features, head.thresholds
        if refiner:
            maps = features.to_maps(torch.from_numpy(head.cells(features)))
            refined = refine(refiner, one.squares, maps, thresholds, head.width)
            inside = refined.on_maps(maps.shape)
            sureness = confidence_in(inside, maps, thresholds, refined.quality, False)
            target = to_cells(inside, features.box, features.pixels.shape[1])
        else:
            inside = thresholds(maps := head.cells(features))
            excess = np.maximum(maps - thresholds.level(maps), 0)
            # One is surer the higher its peak is, and the less that lies above the level elsewhere.
            sureness = maps.max() * excess[inside].sum() / max(excess.sum(), 1e-9)
            target = torch.from_numpy(inside).half()
        return sureness, maps.max(), Labelled(features, target)

    with workers() as pool:
        found = sorted(
            pool.map(labelled, [one for one in series if one.features.seen.any()]), key=lambda row: -row[0]
        )
    outlined = [one for *_, one in found if one.target.any()]
    clean = [one for _, peak, one in found if peak < _CLEAN * head.thresholds.passing]
    return outlined[: int(np.ceil(_SURE * len(outlined)))] + clean
