"""Volumes on an image's grid as NIfTI."""

from pathlib import Path

import numpy as np
import SimpleITK as sitk

from lesionprobe.base.errors import InputError
from lesionprobe.imaging.geometry import MAX_SLICES, Grid

_TOLERANCE_MM = 0.1


def write_nifti(volume: np.ndarray, grid: Grid, path: Path) -> None:
    """`volume` is (slices, rows, columns). The slices that a series with gaps lacks are written as 0.

    Raises:
        InputError: an even, upright stack would misplace a slice.
    """
    heights = grid.positions - grid.positions[0]
    steps = np.diff(heights)
    places = np.r_[0, np.cumsum(np.rint(steps / steps.min(initial=np.inf)))].astype(int)
    step = heights[-1] / places[-1] if len(steps) else 1.0
    error = np.linalg.norm(grid.origins[0] + np.outer(places * step, grid.normal) - grid.origins, axis=1)
    if error.max() > _TOLERANCE_MM or places[-1] >= MAX_SLICES:
        raise InputError("the slices are tilted or unevenly spaced")
    if places[-1] >= len(volume):
        volume, present = np.zeros((places[-1] + 1, *volume.shape[1:]), volume.dtype), volume
        volume[places] = present
    image = sitk.GetImageFromArray(volume)
    image.SetOrigin(grid.origins[0].tolist())
    image.SetSpacing([*grid.spacing[::-1], step])
    image.SetDirection(
        np.column_stack([grid.row_direction, grid.column_direction, grid.normal]).ravel().tolist()
    )
    image.SetMetaData("ITK_FileNotes", "lesionprobe: algorithm output, research only")
    sitk.WriteImage(image, path)
