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

_SURE, _SURE_BESIDE_HEALTHY = 0.7, 0.45  # of the outlines. Where images are healthy, more of those are false.
_FAINT = 0.6  # of the passing score, if no healthy example has set it
_FIRST_CLEAR, _CLEAR, _CLEAN = 0.85, 0.8, 0.45  # of the peak of the cohort's clearest lesions


class Unlabelled(NamedTuple):
    features: Features
    squares: Squares


def pseudo_labels(
    head: Head, series: Sequence[Unlabelled], refiner: Refiner | None, labelled: bool
) -> list[Labelled]:
    """The surest of the `head`'s outlines, as a `refiner` redraws them, and the clearly healthy series.

    Unless `labelled` lesions have set its passing score, nothing says how many series have a lesion. It then
    learns only from those that score nearly as high as the clearest, and their number grows round by round.
    """

    def outlined(one: Unlabelled) -> tuple[float, float, Labelled]:
        features, thresholds = one.features, head.thresholds
        if refiner:
            maps = features.to_maps(torch.from_numpy(head.cells(features)))
            refined = refine(refiner, one.squares, maps, thresholds, head.width, maps.shape[1])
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
            pool.map(outlined, [one for one in series if one.features.seen.any()]), key=lambda row: -row[0]
        )
    least = head.thresholds.passing
    most = least * (1 if head.knows_healthy else _FAINT)
    if found and not labelled:
        clearest = np.sort([peak for _, peak, _ in found])[-max(len(found) // 10, 2) :].mean()
        # The probe on implants misses too many real lesions to call anything healthy.
        least, most = (_CLEAR * clearest, _CLEAN * clearest) if head.decoder else (_FIRST_CLEAR * clearest, 0)
    lesions = [one for _, peak, one in found if peak >= least and one.target.any()]
    healthy = [one._replace(target=torch.zeros_like(one.target)) for _, peak, one in found if peak < most]
    return (
        lesions[: int(np.ceil((_SURE_BESIDE_HEALTHY if head.knows_healthy else _SURE) * len(lesions)))]
        + healthy
    )
