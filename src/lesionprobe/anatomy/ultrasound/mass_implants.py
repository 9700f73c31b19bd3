"""Put a synthetic mass in a B-mode picture, with the features that BI-RADS names. The beam runs down."""

import numpy as np
from scipy import ndimage

from lesionprobe.anatomy.growth import around, clouds, oval, pushed, ramp
from lesionprobe.anatomy.morphology import shrunk
from lesionprobe.anatomy.ultrasound.field import FIELD_SIZE, field_in

_RADII = (0.045, 0.26)  # as shares of the side of a square with the field's area
_ECHO = (0.2, 0.5, 0.85)  # the least, likeliest and most of a solid mass, as shares of the tissue's
_SKIN = 10  # pixels
_CYSTS, _IRREGULAR = 0.1, 0.5


def add_mass(
    picture: np.ndarray, centre: tuple[int, int], rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """As `Generic.lesion`. The mass stays in the field and below the skin, so its mask may be empty."""
    new, mask = picture.copy(), np.zeros(picture.shape, bool)
    cell = len(picture) // FIELD_SIZE
    field = field_in(shrunk(picture, FIELD_SIZE)).repeat(cell, 0).repeat(cell, 1)
    if not field[centre]:
        return new, mask
    kind = rng.random()
    cyst, irregular = kind < _CYSTS, kind > 1 - _IRREGULAR
    radius = float(np.sqrt(field.sum())) * _RADII[0] * (_RADII[1] / _RADII[0]) ** rng.beta(1.5, 1.5)
    aspect = rng.uniform(0.7, 1.8) if irregular else rng.uniform(1.1, 2.6)
    # A large mass lies deeper, so that its top stays below the skin.
    skin, height = int(field[:, centre[1]].argmax()), radius / aspect**0.5
    centre = min(max(centre[0], int(skin + 1.25 * height + 12)), len(picture) - 1), centre[1]
    box, down, right = around(centre, 2 * radius * max(aspect, 1 / aspect) ** 0.5 + 6, len(picture))
    place = oval(down, right, radius, aspect, rng.normal(0, 0.4 if irregular else 0.15))
    distance = np.abs(place)
    depth = _depth(place, radius, irregular, rng)
    within = ramp(6 * ndimage.uniform_filter(field[box].astype(np.float32), 21) - 5)
    under_skin = down + centre[0] - skin - _SKIN
    within *= ramp(under_skin / 6 - 1)

    # A benign mass pushes the layers aside, where a cancer grows through them.
    push = rng.uniform(0.1, 0.5) if irregular else rng.uniform(0.3, 0.8)
    free = ramp(under_skin / 25 - 1) * ramp(4 * ndimage.uniform_filter(field[box].astype(np.float32), 41) - 3)
    shift = push * ramp(1 - distance) * free
    old = pushed(picture[box], shift * down, 0.3 * shift * right).clip(0, 1)

    # An edge along the beam is less sharp than one across it, and parts of a cancer's are indistinct.
    softness = rng.uniform(3, 6 + 0.2 * radius) if irregular else rng.uniform(2, 5 + 0.08 * radius)
    softness *= np.exp(0.45 * clouds(old.shape, radius / 2, radius / 2, rng).clip(-2, 2))
    share = ramp(depth * height / softness)
    share = ndimage.gaussian_filter(share, (0.6, rng.uniform(1, 3))) * within
    outline = share > 0.25  # Readers draw along the outer side of the wall.
    if not outline.any():
        return new, mask
    near = (distance < 1.6) & field[box]
    level = float(np.median(old[near])) * (rng.uniform(0.02, 0.2) if cyst else rng.triangular(*_ECHO))
    echoes = _echoes(picture[box], level, radius, rng)
    if irregular:  # an echogenic halo
        rim = np.exp(-(((depth + 0.2) / 0.25) ** 2)) * rng.uniform(-0.1, 0.9)
    else:  # a capsule, which reflects where the beam meets it squarely
        rim = (
            np.exp(-(((depth * height + 3) / 2.5) ** 2))
            * np.sin(np.angle(place)) ** 2
            * rng.uniform(0.2, 1.8)
        )
    old *= 1 + within * rim.clip(0) * (1 + 0.6 * clouds(old.shape, radius / 3, radius / 3, rng)).clip(0) * (
        1 - old
    )
    new[box], mask[box] = old + share * (echoes - old), outline
    return (new * _posterior(mask, cyst, irregular, rng) ** field).clip(0, 1), mask


def _depth(place: np.ndarray, radius: float, irregular: bool, rng: np.random.Generator) -> np.ndarray:
    """How far each `place` of an `oval` is inside the edge, in radii: with lobes, and perhaps spicules."""
    angle, distance = np.angle(place), np.abs(place)
    rough = rng.uniform(0.5, 1.2) if irregular else rng.uniform(0.2, 0.7)
    depth = 1 - distance
    for size, height in ((0.45, 0.2), (0.16, 0.1), (0.06, 0.04)):
        depth += (
            rough * height * clouds(place.shape, max(size * radius, 1.5), max(1.3 * size * radius, 2), rng)
        )
    for _ in range(rng.integers(8) if irregular else 0):
        away = np.abs((angle - rng.uniform(0, 2 * np.pi)) % (2 * np.pi) - np.pi)
        depth += rng.uniform(0.1, 0.5) * (1 - away / rng.uniform(0.08, 0.3)).clip(0) * distance.clip(0, 1)
    return depth - 2 * (distance - 1.4).clip(0)


def _echoes(tissue: np.ndarray, level: float, radius: float, rng: np.random.Generator) -> np.ndarray:
    """The inside of a mass: this scanner's own speckle at this depth, without the layers of the `tissue`."""
    # Dividing by the local strength takes the bright lines out of the speckle.
    detail = tissue - ndimage.gaussian_filter(tissue, (2.5, 4))
    detail -= 0.8 * ndimage.gaussian_filter1d(detail, 8, axis=1)
    speckle = detail / (np.sqrt(ndimage.gaussian_filter(detail**2, 4)) + 0.003)
    uneven = rng.uniform(0.2, 0.6) * clouds(tissue.shape, 0.2 * radius, 0.25 * radius, rng)
    uneven += rng.uniform(0.05, 0.2) * clouds(tissue.shape, rng.uniform(1.2, 2.5), rng.uniform(4, 9), rng)
    # Septa and strands: the tissue's own, mirrored so that they do not run on through the wall.
    strands = tissue[:, ::-1] + 0.05
    kept = rng.uniform(0.6, 1.5)
    uneven += kept * np.log(strands / ndimage.uniform_filter(strands, 31))
    mean = level * np.exp(uneven.clip(max=1.3))
    strength = float(detail.std() / np.sqrt(tissue.mean() + 0.01)) * rng.uniform(0.6, 1.1)
    echoes = mean + strength * np.sqrt(mean) * speckle
    if rng.random() < 0.15:  # calcifications or debris
        echoes += 0.6 * (clouds(tissue.shape, 1.5, 2.5, rng) - rng.uniform(2, 2.8)).clip(0, 1)
    return echoes.clip(0)


def _posterior(mask: np.ndarray, cyst: bool, irregular: bool, rng: np.random.Generator) -> np.ndarray:
    """The gain of each pixel, from the length of mass that the beam has crossed on its way there."""
    crossed = np.cumsum(mask, axis=0, dtype=np.float32)
    crossed /= crossed.max()
    draw = rng.random()
    if cyst or draw < (0.15 if irregular else 0.4):
        strength = rng.uniform(0.1, 0.45)
    else:
        strength = -rng.uniform(0.3, 1.4) if draw > (0.65 if irregular else 0.92) else 0.0
    streaks = (1 + (0.4 if strength < 0 else 0.15) * clouds((1, len(mask)), 1, rng.uniform(5, 20), rng)).clip(
        0
    )
    gain = strength * streaks * crossed**2
    if not irregular:  # Refraction at a smooth wall casts a thin shadow from each side.
        gain -= rng.uniform(0.1, 0.7) * (crossed > 0) * (crossed[-1] < 0.5) * rng.integers(2)
    # Compounding and scatter fill a shadow in with depth.
    below = (np.arange(len(mask)) - np.flatnonzero(mask.any(axis=1))[-1]).clip(0)[:, None]
    gain = ndimage.gaussian_filter1d(gain, rng.uniform(3, 9), axis=1) * np.exp(-below / rng.uniform(100, 600))
    return np.exp(gain, dtype=np.float32)
