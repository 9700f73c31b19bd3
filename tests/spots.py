"""Synthetic pictures with a bright spot, and an encoder that costs nothing."""

import numpy as np
from scipy import ndimage


def spots(patients=5, each=4, shape=(60, 80), seed=0):
    """uint8 pictures, their masks and patients. Each patient's last picture has no spot."""
    rng = np.random.default_rng(seed)
    rows, columns = np.indices(shape)
    pictures, masks = [], []
    for number in range(patients * each):
        row, column = rng.uniform(0.2, 0.8, 2) * shape
        masks.append((np.hypot(rows - row, columns - column) < 6) & (number % each < each - 1))
        tissue = 90 + 100 * ndimage.gaussian_filter(rng.normal(size=shape), 2)
        pictures.append((tissue + rng.uniform(20, 70) * masks[-1]).clip(0, 255).astype(np.uint8))
    return pictures, masks, [f"{number // each:03}" for number in range(patients * each)]


def raw_pixels(pictures):
    """One block: the 8 × 8 pixels of each patch, and a constant so that unit length keeps their level."""
    count, grid = len(pictures), pictures.shape[1] // 8
    patches = pictures.reshape(count, grid, 8, grid, 8).swapaxes(2, 3).reshape(count, grid**2, 64)
    return np.pad(patches, ((0, 0), (0, 0), (0, 1)), constant_values=8)[None]
