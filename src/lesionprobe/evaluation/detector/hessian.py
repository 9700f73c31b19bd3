"""The classical filter for lesions in 3D: how much each place looks like a ball, and not like a tube."""

from itertools import combinations_with_replacement

import numpy as np
import torch
from scipy import ndimage

from lesionprobe.anatomy.scans import Scan
from lesionprobe.detection.networks.voxels import FINE, Box, windowed
from lesionprobe.detection.probe.planes import FLOOR

# Gaussian deviations in mm, for balls of 4 to 30 mm, by the side of the cells on which they are taken.
_SIGMAS_MM = {1.25: (1.2, 1.8), 2.5: (2.7, 4, 6, 9)}


def hessian_map(scan: Scan, polarity: int) -> np.ndarray:
    """float32 (slices, 256, 256) for a whole scan, and 0 away from the organ. `polarity` is as in `Traits`.

    It is the dot filter of Li, Sone and Doi (2003): where all three eigenvalues of the Hessian have a
    ball's sign, the square of the weakest over the strongest, at the scale where that is highest.
    """
    found = []
    for cell_mm, sigmas in _SIGMAS_MM.items():
        box = Box.around(scan, FINE._replace(voxel_mm=cell_mm / 2, margin_mm=cell_mm))
        values, near = (
            windowed(scan.window, box.cells_of(scan, scan.values), 1.6).numpy(),
            box.near(scan).numpy(),
        )
        signs = (polarity,) if polarity else (1, -1)
        dots = [_dots(sign * values, near, sigma / cell_mm) for sign in signs for sigma in sigmas]
        found.append(box.to_maps(scan, torch.from_numpy(np.max(dots, axis=0)) + FLOOR) - FLOOR)
    return np.maximum(*found)


def _dots(values: np.ndarray, near: np.ndarray, sigma: float) -> np.ndarray:
    slopes = np.gradient(ndimage.gaussian_filter(-values, sigma) * sigma**2)
    second = {
        (row, column): np.gradient(slopes[row], axis=column)
        for row, column in combinations_with_replacement(range(3), 2)
    }
    # A ball needs all three of these, which spares most of the eigenvalues.
    maybe = near & (second[0, 0] > 0) & (second[1, 1] > 0) & (second[2, 2] > 0)
    matrices = np.zeros((maybe.sum(), 3, 3), np.float32)
    for (row, column), own in second.items():
        matrices[:, column, row] = own[maybe]
    weakest, _, strongest = np.linalg.eigvalsh(matrices).T
    dots = np.zeros(values.shape, np.float32)
    dots[maybe] = np.maximum(weakest, 0) ** 2 / strongest
    return dots
