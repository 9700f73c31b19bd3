"""Volumes on an image's grid as NIfTI."""

from pathlib import Path

import nibabel
import numpy as np
import SimpleITK as sitk

from lesionprobe.base.errors import InputError
from lesionprobe.imaging.geometry import MAX_SLICES, Grid
from lesionprobe.imaging.images import Image
from lesionprobe.ingest.volumes.volume_frame import VolumeFrame

_TOLERANCE_MM = 0.1
_NOTE = "lesionprobe: algorithm output, research only"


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
    image.SetMetaData("ITK_FileNotes", _NOTE)
    sitk.WriteImage(image, path)


def write_as_source(volume: np.ndarray, image: Image, path: Path) -> None:
    """For an `image` from a volume file: with that file's axes and header, as a drawing tool expects."""
    if "frame" not in image.source:  # An older store does not say how it lay.
        return write_nifti(volume, image.grid, path)
    frame = VolumeFrame.from_json(image.source["frame"])
    _, origin, steps = frame.places[0]
    affine = np.eye(4)
    affine[:3] = np.column_stack([*steps[::-1], origin]) * [[-1], [-1], [1]]  # from LPS to RAS
    file = nibabel.Nifti1Image(frame.unsliced(volume).T, affine)
    file.set_qform(affine, code=0 if frame.unoriented else 1)
    file.set_sform(affine, code=0 if frame.unoriented else 1)
    file.header.set_xyzt_units("mm")
    file.header["descrip"] = _NOTE
    nibabel.save(file, path)
