"""One kind of blob for every organ, in set sizes and contrasts.

An anatomy's own implants differ in many ways at once. With these, organ, size and contrast vary apart.
"""

import numpy as np
from scipy import ndimage

from lesionprobe.anatomy.implanted import Implanted

# Diameters in patches. The largest blob has a slice almost to itself, so that healthy tissue is left.
DIAMETERS = ((5.6, 0.7, 0.7), (2.8, 1.4, 1.4))
CONTRASTS = (0.1, 0.22, 0.4)
_TRIES = 20
_BLACK = 0.04


def with_blobs(clean: Implanted, turn: int, polarity: int, grid: int, rng: np.random.Generator) -> Implanted:
    """`clean` with the blobs whose `turn` it is. Six turns go through every size and contrast.

    Blobs are brighter than their place for a `polarity` of 1, darker for −1, and either for 0. One that
    finds no place in the organ, or none with room for its contrast, is left out.
    """
    picture, lesions = clean.picture.astype(np.float32), clean.lesions.copy()
    cell = len(picture) // len(clean.organ)
    lit = ndimage.uniform_filter(picture[::cell, ::cell], 5) > _BLACK
    room = cell * ndimage.distance_transform_edt(np.pad(clean.organ & lit, 1))[1:-1, 1:-1]
    for diameter in DIAMETERS[turn % len(DIAMETERS)]:
        radius = diameter * len(picture) / grid / 2
        places = np.argwhere(room > 0.6 * radius)
        for _ in range(_TRIES if len(places) else 0):
            centre = cell * (places[rng.integers(len(places))] + rng.random(2))
            contrast = (polarity or rng.choice([-1, 1])) * CONTRASTS[turn % len(CONTRASTS)]
            if _add_blob(picture, lesions, centre, radius, contrast, len(picture) / grid, rng):
                break
    return clean._replace(picture=picture, lesions=lesions)


def _add_blob(
    picture: np.ndarray,
    lesions: np.ndarray,
    centre: np.ndarray,
    radius: float,
    contrast: float,
    patch: float,
    rng: np.random.Generator,
) -> bool:
    """A lumpy disc that keeps half of the fine texture, and stays over a patch away from the others."""
    reach = 1.5 * radius + 1.5 * patch
    box = tuple(np.s_[max(int(at - reach), 0) : int(at + reach) + 1] for at in centre)
    old = picture[box]
    down, right = np.ix_(
        *(np.arange(n) + side.start - at for n, side, at in zip(old.shape, box, centre, strict=True))
    )
    distance, phases = np.sqrt(down**2 + right**2), rng.uniform(0, 7, 3)
    if lesions[box][distance < 1.2 * radius + 1.5 * patch].any():
        return False
    near, depth = distance < 1.72 * radius, np.full(old.shape, -1.0)  # Beyond that, it lies below −0.5.
    angle = np.arctan2(*(np.broadcast_to(steps, near.shape)[near] for steps in (down, right)))
    lumps = sum(0.2 / k * np.cos(k * angle + phase) for k, phase in enumerate(phases, 2))
    depth[near] = 1 + lumps - distance[near] / radius
    level = contrast + float(np.median(old[(depth <= 0) & (depth > -0.5)])) if (depth <= 0).any() else -1
    if not 0 <= level <= 1:
        return False
    texture = (old - ndimage.gaussian_filter(old, 3)) / 2
    picture[box] = (old + (0.5 + depth / 0.15).clip(0, 1) * (level + texture - old)).clip(0, 1)
    lesions[box] |= depth > 0
    return True
