"""How well two visits agree under a transform. `steady` masks the voxels of `fixed` that may be compared."""

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

WORKING_MM, SHADING_MM = 2.1, 6.0  # Detail lies between these.
_OUTLINE_MM = 10.0  # Tissue is compared from this deep in the body.
_NEARBY_MM = 8.0
_IN_PLANE = np.pad(ndimage.generate_binary_structure(2, 1)[None], [(1, 1), (0, 0), (0, 0)])


def paired(
    fixed: sitk.Image, moving: sitk.Image, transform: sitk.Transform, steady: sitk.Image | None
) -> tuple[np.ndarray, np.ndarray]:
    """Both on the fixed grid, (2, z, y, x), and where to compare them: nowhere, if they hardly overlap."""
    moved = sitk.Resample(moving, fixed, transform, defaultPixelValue=np.nan)
    pairs = np.array([sitk.GetArrayViewFromImage(image) for image in (fixed, moved)])
    wanted = np.ones(pairs.shape[1:], bool) if steady is None else sitk.GetArrayFromImage(steady) > 0
    shared = np.isfinite(pairs[1]) & wanted
    return pairs, shared & (shared.sum() > 0.1 * wanted.sum())


def correlation_of(
    fixed: sitk.Image, moving: sitk.Image, transform: sitk.Transform, steady: sitk.Image | None
) -> float:
    fixed, moving = (sitk.SmoothingRecursiveGaussian(image, WORKING_MM) for image in (fixed, moving))
    pairs, shared = paired(fixed, moving, transform, steady)
    pairs = pairs[:, shared]
    return float(np.corrcoef(pairs)[0, 1]) if pairs.size and np.ptp(pairs, axis=1).all() else 0.0


def tissue_correlation_of(
    fixed: sitk.Image, moving: sitk.Image, transform: sitk.Transform, steady: sitk.Image | None
) -> float:
    """The median of local correlations, so that a lesion that has grown spoils only its own surroundings.

    Each voxel is taken less its surroundings within the body, so the outline and shading count for nothing.
    """
    (pairs, shared), spacing = paired(fixed, moving, transform, steady), np.array(fixed.GetSpacing()[::-1])
    body = np.isfinite(pairs[1])
    pairs = np.nan_to_num(pairs)
    for values in pairs:
        solid = ndimage.gaussian_filter(values, WORKING_MM / spacing) > values.mean() / 3
        planes = [_IN_PLANE.swapaxes(0, axis) for axis in range(3)] if solid.ndim == 3 else [_IN_PLANE[1]]
        body &= np.any([ndimage.binary_fill_holes(solid, plane) for plane in planes], 0)
    if not (body & shared).any():
        return 0.0
    depth = ndimage.distance_transform_edt(body, spacing)
    inner = shared & (depth >= min(_OUTLINE_MM, np.median(depth[body & shared])))

    def around(values: np.ndarray, mm: float) -> np.ndarray:
        total, weight = (
            ndimage.gaussian_filter(one * inner, mm / spacing) for one in (values, np.float32(1))
        )
        return total / weight.clip(1e-6)

    one, other = (around(values, WORKING_MM) - around(values, SHADING_MM) for values in pairs)
    both, *own = (around(product, _NEARBY_MM)[inner] for product in (one * other, one**2, other**2))
    return float(np.median(both / np.sqrt(own[0] * own[1] + 1e-20)))
