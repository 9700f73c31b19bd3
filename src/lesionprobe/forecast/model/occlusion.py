"""Which tokens of the history are hidden from the correction."""

from collections.abc import Sequence

import numpy as np

from lesionprobe.forecast.cohort import SIDE


def occlusion(rng: np.random.Generator, share: float) -> np.ndarray:
    """bool (7, 7, 7): random boxes of 2 to 3 tokens a side, the last cut short to meet `share` exactly."""
    hidden = np.zeros((SIDE,) * 3, bool)
    wanted = round(share * hidden.size)
    if wanted == hidden.size:
        return ~hidden
    while (missing := wanted - hidden.sum()) > 0:
        sides = rng.integers(2, 4, 3)
        box = np.zeros_like(hidden)
        box[
            *(
                slice(start, start + side)
                for start, side in zip(rng.integers(SIDE - sides + 1), sides, strict=True)
            )
        ] = True
        hidden.flat[np.flatnonzero(box & ~hidden)[:missing]] = True
    return hidden


def fixed_patterns(shares: Sequence[float], each: int, seed: int) -> np.ndarray:
    """bool (patterns, 7, 7, 7), for inference."""
    rng = np.random.default_rng(seed)
    return np.stack([occlusion(rng, share) for share in shares for _ in range(each)])
