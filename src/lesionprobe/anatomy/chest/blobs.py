"""The classical nodule filter: how much each place looks like a bright blob."""

import numpy as np
from scipy import ndimage

BLOB_RADII_MM = (2.0, 3.0, 4.5, 7.0, 12.0)


def blob_response(square: np.ndarray, pixel_mm: float) -> np.ndarray:
    """The strongest scale-normalised Laplacian of Gaussian over nodule sizes, for bright blobs only."""
    sigmas = np.array(BLOB_RADII_MM) / np.sqrt(2) / pixel_mm
    responses = [-(sigma**2) * ndimage.gaussian_laplace(square, sigma) for sigma in sigmas]
    return np.maximum(np.max(responses, axis=0), 0)
