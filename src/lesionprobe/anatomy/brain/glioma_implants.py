"""Grow a synthetic glioma in a slice, as FLAIR or T2 would show it."""

import numpy as np
from scipy import ndimage

from lesionprobe.anatomy.brain.head import head_in, tissue_in
from lesionprobe.anatomy.growth import around, clouds, oval, pushed, ramp
from lesionprobe.anatomy.morphology import shrunk
from lesionprobe.anatomy.scans import ORGAN_SIZE

# The least, the likeliest and the most. Radii are shares of the head's, since a TIFF has no pixel size.
_RADII = (0.05, 0.33, 0.6)
_BRIGHTNESS = (1.25, 1.65, 2.4)  # times that of the brain
_ONE_SIDED = 0.8  # the share of tumours that halt at the midline


def add_glioma(
    picture: np.ndarray, centre: tuple[int, int], rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """As `Generic.lesion`. The tumour stays in brain tissue, so the mask is empty if there is none near."""
    new, mask = picture.copy(), np.zeros(picture.shape, bool)
    small, cell = shrunk(picture, ORGAN_SIZE), len(picture) // ORGAN_SIZE
    head = head_in(small, np.ones(small.shape, bool))
    tissue, level = tissue_in(small, head)
    if not tissue.any() or level <= 0:
        return new, mask
    radius = max(cell * float(np.sqrt(head.sum() / np.pi)) * rng.triangular(*_RADII), 3)
    box, down, right = around(centre, 2.6 * radius + 8, len(picture))
    margin = ndimage.distance_transform_edt(tissue).repeat(cell, 0).repeat(cell, 1)[box]
    margin = ndimage.gaussian_filter(margin.astype(np.float32), 0.8 * cell)  # cells below the brain's surface
    distance = np.abs(oval(down, right, radius, rng.uniform(1, 2), rng.uniform(0, np.pi)))

    def waves(size: float) -> np.ndarray:
        return clouds(margin.shape, max(size, 1.5), max(size, 1.5), rng)

    # Mass effect: ventricles and sulci give way, and the skull does not.
    push = rng.uniform(0, 0.6) * ramp((0.9 - distance) / 0.9) * ramp(margin / 4 - 1.1)
    old = pushed(picture[box], push * down, push * right).clip(0, 1)
    smooth = ndimage.gaussian_filter(old, 2)
    relative = smooth / level

    # Infiltration: lobes, fingers, and an edge that follows the gyri and halts at fluid.
    rough = rng.uniform(0.3, 1)
    depth = (
        1 - distance + rough * (0.25 * waves(0.4 * radius) + 0.13 * waves(0.13 * radius) + 0.04 * waves(3))
    )
    depth += rng.uniform(-0.8, 1.2) * (relative.clip(0.8, 1.2) - 1) - rng.uniform(0.3, 1.5) * (
        0.8 - relative
    ).clip(0)
    depth -= (distance - 1.3).clip(0)
    if rng.random() < _ONE_SIDED:
        midline = cell * (np.nonzero(head)[1].mean() + 0.5) - centre[1]
        beyond = (right - midline) * np.sign(midline) + 4 * waves(12)
        depth = np.minimum(depth, (6 - beyond) / radius * 2)
    softness = (1.5 + radius * rng.uniform(0.03, 0.3)) * np.exp(0.5 * waves(0.6 * radius).clip(-2, 2))
    edge = ramp(depth * radius / softness) * ramp(4 * (1.6 - distance))
    swollen = ramp(3 * depth - 1) * rng.uniform(0.3, 1)  # Deep in the tumour, sulci are effaced.
    share = edge * ramp(2 * margin - 1.3) * np.maximum(ramp((relative - 0.55) / 0.25), swollen)

    excess = rng.triangular(*_BRIGHTNESS) - 1
    uneven = rng.uniform(0.08, 0.35) * (0.8 * waves(0.25 * radius) + 0.6 * waves(0.06 * radius))
    signal = 1 + excess * (1 + uneven + rng.uniform(0, 0.6) * (depth.clip(0, 1) - 0.35)).clip(0.2)
    kind = rng.random()
    core = depth + 0.15 * waves(0.2 * radius) - rng.uniform(0.45, 0.85)
    if kind < 0.12:  # a cyst or necrosis
        signal += ramp(core * radius / rng.uniform(3, 10) - 1) * (rng.uniform(0.2, 1) * (1 + uneven) - signal)
    elif kind < 0.4:  # a dimmer centre in a bright rim
        signal -= ramp(core / 0.25) * rng.uniform(0.3, 0.8) * (signal - 1)
    # The scanner's noise stays as it is, and some of the anatomy shows through.
    grain = (old - smooth).clip(-0.15 * level, 0.15 * level)
    tumour = level * signal * relative.clip(0.5, 1.4) ** rng.uniform(0.1, 0.7) + grain
    new[box], mask[box] = old + share * (tumour - old), share > 0.4
    return new.clip(0, 1), mask
