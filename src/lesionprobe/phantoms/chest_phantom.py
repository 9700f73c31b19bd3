"""A synthetic chest with nodules: asymmetric on every axis, so that a misplaced mask shows."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from lesionprobe.imaging.geometry import Grid

FIELD_OF_VIEW_MM = 360.0
THICKNESS_MM = 5.0
NODULE_DIAMETERS_MM = (5.0, 25.0)
_AIR, _LUNG, _FAT, _TISSUE, _BLOOD, _MARROW, _BONE = -1000, -850, -100, 40, 55, 250, 800
_NOISE_HU = 15


@dataclass(frozen=True)
class Chest:
    """`hu` is int16 (slices, rows, columns) on `grid`. `lungs` and each nodule are bool, of that shape."""

    grid: Grid
    hu: np.ndarray
    lungs: np.ndarray
    nodules: list[np.ndarray]


def make_chest(rng: np.random.Generator, slices: int, size: int, nodules: int) -> Chest:
    """An axial, supine scan. The nodules lie inside the lungs, apart, and on fewer than half the slices.

    A scan too small to hold that many nodules in this way gets fewer.
    """
    step = round(FIELD_OF_VIEW_MM / size, 4)
    across = (np.arange(size) - (size - 1) / 2) * step
    along = (np.arange(slices) - (slices - 1) / 2) * min(THICKNESS_MM, 240 / slices)
    origins = np.column_stack([np.full(slices, across[0]), np.full(slices, across[0]), along - 150]).round(4)
    grid = Grid(size, size, (step, step), np.array([1.0, 0, 0]), np.array([0, 1.0, 0]), origins)
    z, y, x = np.meshgrid(along, across, across, indexing="ij", sparse=True)
    hu, lungs = _anatomy(rng, x, y, z)
    _add_vessels(rng, hu, lungs, step)
    found = _place_nodules(rng, lungs, (x, y, z), step, nodules)
    for nodule in found:
        hu[nodule] = rng.uniform(-60, 70)
    hu = ndimage.gaussian_filter(hu, (0, 0.6, 0.6))
    hu += _NOISE_HU * rng.standard_normal(hu.shape, dtype=np.float32)
    return Chest(grid, np.rint(hu).clip(-1024, 3071).astype(np.int16), lungs, found)


def _anatomy(
    rng: np.random.Generator, x: np.ndarray, y: np.ndarray, z: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """HU and the lungs, from coordinates in mm about the scan's centre."""
    x = (x - rng.uniform(-6, 6)) / rng.uniform(0.9, 1.04)
    y = (y - rng.uniform(-6, 6)) / rng.uniform(0.9, 1.1)
    z = z + rng.uniform(-10, 10)
    taper = 1 - z / 1500

    def ellipse(left: float, back: float, width: float, depth: float) -> np.ndarray:
        """The distance from the centre, where 1 is the edge."""
        return np.hypot((x - left) / width, (y - back) / depth) / taper

    body = ellipse(0, 0, 155, 112)
    heart = np.hypot(ellipse(24, -26, 52, 42), (z + 25) / 85) < 1
    narrowing = ((z + 20) / 190) ** 2
    lungs = (ellipse(-68, 2, 54, 72) + narrowing < 1) | (ellipse(72, 8, 45, 64) + narrowing < 1)
    aorta = ellipse(22, 38, 12, 12) < 1
    lungs &= ~heart & ~aorta & (body < 0.82)
    angle = np.arctan2(y, x)
    ribs = (np.abs(body - 0.865) < 0.028) & (np.sin(z / 4 + 9 * np.abs(angle - 0.1)) > 0.35)
    spine = ellipse(0, 66, 19, 17)
    hu = np.full(body.shape, _AIR, np.float32)
    for region, value in (
        (body < 1, _FAT),
        (body < 0.93, _TISSUE),
        (heart | aorta, _BLOOD),
        (lungs, _LUNG),
        (ribs, _BONE),
        (spine < 1, _BONE),
        (spine < 0.8, _MARROW),
        (ellipse(0, -95, 14, 5) < 1, _MARROW),
        (ellipse(-4, 20, 8, 8) < 1, _AIR),
    ):
        hu[region] = value
    texture = ndimage.gaussian_filter(rng.standard_normal(hu.shape, dtype=np.float32), (0.5, 2, 2))
    hu[lungs] += 25 * texture[lungs] / texture.std()
    return hu, lungs


def _add_vessels(rng: np.random.Generator, hu: np.ndarray, lungs: np.ndarray, step: float) -> None:
    """Thin bright tubes that drift from slice to slice: what a detector must not take for nodules."""
    slices, size, _ = hu.shape
    inside = np.argwhere(lungs[slices // 2])
    for start in inside[rng.integers(len(inside), size=70)]:
        radius = rng.uniform(0.7, 2.0) / step
        drift = rng.normal(0, 2.0, 2) / step
        for index in range(slices):
            centre = start + drift * (index - slices // 2)
            low, high = (np.clip(centre + side * (3 * radius + 2), 0, size).astype(int) for side in (-1, 1))
            rows, columns = np.ogrid[low[0] : high[0], low[1] : high[1]]
            share = np.exp(-((rows - centre[0]) ** 2 + (columns - centre[1]) ** 2) / radius**2)
            window = index, slice(low[0], high[0]), slice(low[1], high[1])
            hu[window] += lungs[window] * share * (_BLOOD - hu[window])


def _place_nodules(
    rng: np.random.Generator, lungs: np.ndarray, axes: tuple[np.ndarray, ...], step: float, count: int
) -> list[np.ndarray]:
    x, y, z = axes
    allowed_slices = max((len(lungs) - 1) // 2, 1)
    inside = np.argwhere(lungs)
    taken = np.zeros_like(lungs)
    nodules: list[np.ndarray] = []
    for _ in range(200 * count):
        index, row, column = inside[rng.integers(len(inside))]
        radius = rng.uniform(*NODULE_DIAMETERS_MM) / 2
        stretch = rng.uniform(0.85, 1.15)
        flat = ((x - x[0, 0, column]) * stretch) ** 2 + ((y - y[0, row, 0]) / stretch) ** 2
        distance = np.sqrt(flat + (z - z[index]) ** 2)
        nodule = distance <= radius
        clear = (lungs & ~taken)[distance <= radius + max(step, 2)].all()
        if clear and (taken | nodule).any(axis=(1, 2)).sum() <= allowed_slices:
            nodules.append(nodule)
            taken |= nodule
        if len(nodules) == count:
            break
    return nodules
