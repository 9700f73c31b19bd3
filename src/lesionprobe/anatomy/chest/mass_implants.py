"""Blend synthetic masses and cavities into a chest CT on coarse cubic voxels."""

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

_RADII_MM = (12.0, 52.0)
_TRIES, _MOST = 16, 6
_ON_THE_WALL = 0.5
_CAVITIES = 0.2
_LUNG_HU = -850


def implant_masses(
    hu: np.ndarray, lung: np.ndarray, voxel_mm: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """A copy of `hu` (z, y, x) with masses in the bool `lung`, and their share of each voxel.

    A mass takes the place of lung alone, so one on the wall or the mediastinum has no edge on that side.
    """
    hu, shares = hu.copy(), np.zeros(hu.shape, np.float32)
    places = np.argwhere(lung)
    rim = np.argwhere(lung & ~ndimage.binary_erosion(lung, iterations=2))
    room = ndimage.binary_dilation(lung) & (hu < -100) | ndimage.binary_erosion(lung)
    made = 0
    for _ in range(_TRIES if len(places) else 0):
        among = rim if rng.random() < _ON_THE_WALL else places
        centre = among[rng.integers(len(among))] + rng.uniform(-0.5, 0.5, 3)
        radius = _RADII_MM[0] * (_RADII_MM[1] / _RADII_MM[0]) ** (rng.random() ** 0.7) / voxel_mm
        box = tuple(
            np.s_[max(int(at - 1.6 * radius), 0) : min(int(at + 1.6 * radius) + 2, side)]
            for at, side in zip(centre, hu.shape, strict=True)
        )
        inside, density = _mass(np.moveaxis(np.mgrid[box], 0, -1) - centre, radius, rng)
        parts = ndimage.label((inside > 0) & room[box])[0]
        # It grows in one lung, and does not come out on the other side of the mediastinum.
        own = parts == 1 + np.bincount(parts.ravel(), minlength=2)[1:].argmax()
        if shares[box][ndimage.binary_dilation(own, iterations=3)].any() or (
            inside[own].sum() < 0.35 * 4.19 * radius**3
        ):
            continue
        grain = ndimage.gaussian_filter(rng.standard_normal(own.shape), rng.uniform(0.3, 1.5))
        tissue = rng.uniform(-30, 70) + rng.uniform(5, 35) * grain / grain.std()
        old = hu[box]
        new = _LUNG_HU + density * (tissue - _LUNG_HU)
        hu[box] = old + inside * own * (np.where(density > 0.2, np.maximum(new, old), new) - old)
        shares[box] += inside * own
        made += 1
        if made == _MOST:
            break
    return hu, shares


def _mass(points: np.ndarray, radius: float, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """At `points` (…, 3), in voxels from its centre: the share inside, and how much of that is tissue."""
    stretch = rng.lognormal(0, 0.18, 3).clip(0.7, 1.35)
    points = points @ (Rotation.random(random_state=rng).as_matrix() / stretch / radius)

    def waves(frequency: float) -> np.ndarray:
        phases = points @ rng.normal(0, frequency, (3, 6)) + rng.uniform(0, 2 * np.pi, 6)
        return np.cos(phases.astype(np.float32)).sum(axis=-1) / 3**0.5

    distance = np.sqrt(np.square(points).sum(axis=-1))
    surface = (1 + rng.uniform(0.03, 0.22) * waves(1.8) + rng.uniform(0, 0.12) * waves(5)).clip(0.5, 1.5)
    inside = (0.5 + (surface - distance) * radius / rng.uniform(1, 2.5)).clip(0, 1)
    if rng.random() >= _CAVITIES:
        return inside, np.ones(inside.shape)
    hollow = np.minimum(rng.uniform(0.3, 0.85) * surface + 0.1 * waves(2.5), surface - 1.2 / radius)
    return inside, (0.5 + (distance - hollow) * radius / 1.2).clip(-0.1, 1)
