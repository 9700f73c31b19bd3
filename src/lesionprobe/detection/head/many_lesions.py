"""A head for volumes with many small lesions, as in multiple sclerosis.

Counted by cells, one confluent lesion outweighs a hundred small ones, and a head learns to ignore those.
"""

from collections.abc import Sequence

import numpy as np
import torch
from scipy import ndimage

from lesionprobe.base.workers import one_thread
from lesionprobe.detection.features import Labelled
from lesionprobe.detection.head.linear import Linear
from lesionprobe.detection.head.segmentation_head import Head
from lesionprobe.detection.postprocessing.outlines import Thresholds
from lesionprobe.detection.settings import HeadSettings

_TOUCHING = np.ones((3, 3, 3))
_POWER = 1 / 3  # A lesion weighs as its diameter, not as its volume.
_SHARE = 0.003  # of a series' weight that its lesions have, whatever their load
_LEVEL = 0.08  # With that share fixed, one level serves better than any that a few patients choose.
_CELLS = 40_000  # drawn from all series


def are_many(labelled: Sequence[Labelled]) -> bool:
    """Whether most series with a lesion have three or more. Then a weak part is no false alarm."""
    counts = [
        ndimage.label((one.target > 0.25).numpy(), _TOUCHING)[1] for one in labelled if one.target.any()
    ]
    return bool(counts) and np.median(counts) >= 3


@one_thread()
def fit_by_lesion(start: Linear, labelled: Sequence[Labelled], settings: HeadSettings) -> Head:
    """A linear head. One at least of the `labelled` series holds a lesion."""
    count = _CELLS // len(labelled)
    for _ in range(2):  # The second draw holds the first head's false alarms.
        start = start.refitted([start.draw(one, count, settings.seed, _emphasis(one)) for one in labelled])
    return Head(start, Thresholds(_LEVEL), settings.blend, 0, not all(one.target.any() for one in labelled))


def _emphasis(series: Labelled) -> torch.Tensor:
    """float32, shaped as the target: the factor on the weight of each cell's share of lesion."""
    target = series.target.float().numpy()
    numbers = ndimage.label(target > 0, _TOUCHING)[0]
    sizes = np.bincount(numbers.ravel(), target.ravel())[1:]
    factors = sizes.clip(1) ** (_POWER - 1)
    seen = float(series.features.seen.float().mean()) * target.size
    return torch.from_numpy(np.r_[0, factors * _SHARE * seen / max(factors @ sizes, 1e-9)][numbers]).float()
