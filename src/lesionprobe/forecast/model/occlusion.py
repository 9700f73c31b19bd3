"""Which tokens of the history are hidden from the correction."""

from collections.abc import Sequence

import numpy as np

from lesionprobe.forecast.cohort import SIDE


def occlusion(rng: np.random.Generator, share: float, depth: int = SIDE) -> np.ndarray:
    """bool (depth, 7, 7): random boxes of 2 to 3 tokens a side, the last cut short to meet the `share`."""
    hidden = np.zeros((depth, SIDE, SIDE), bool)
    wanted = round(share * hidden.size)
    if wanted == hidden.size:
        return ~hidden
    while (missing := wanted - hidden.sum()) > 0:
        sides = np.minimum(rng.integers(2, 4, 3), hidden.shape)
        box = np.zeros_like(hidden)
        box[
            *(
                slice(start, start + side)
                for start, side in zip(rng.integers(np.array(hidden.shape) - sides + 1), sides, strict=True)
            )
        ] = True
        hidden.flat[np.flatnonzero(box & ~hidden)[:missing]] = True
    return hidden


def fixed_patterns(shares: Sequence[float], each: int, seed: int, depth: int = SIDE) -> np.ndarray:
    """bool (patterns, depth, 7, 7), for inference."""
    rng = np.random.default_rng(seed)
    return np.stack([occlusion(rng, share, depth) for share in shares for _ in range(each)])
