"""NIfTI, NRRD and PNG files as arrays with their place in the patient."""

import gzip
import math
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from lesionprobe.base.errors import InputError
from lesionprobe.imaging.geometry import MAX_SIDE, MAX_SLICES, MAX_VOXELS, Grid
from lesionprobe.ingest.volumes.volume_names import companions as companions

_READERS = {".nii": "NiftiImageIO", ".nii.gz": "NiftiImageIO", ".nrrd": "NrrdImageIO", ".png": "PNGImageIO"}
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_THICK = 1.5  # An axis this much coarser than the others is the one along which the slices were acquired.


@dataclass(frozen=True)
class Volume:
    """Voxel `index` (3,) of `values` lies at `origin + index @ steps`, in LPS mm.

    A `picture` has no geometry of its own: it is one slice of 1 mm pixels, as it is displayed.
    """

    values: np.ndarray
    origin: np.ndarray
    steps: np.ndarray
    picture: bool = False

    def points(self) -> np.ndarray:
        """(n, 3) mm of the voxels that are not 0."""
        return self.origin + np.argwhere(self.values) @ self.steps

    def sliced(self) -> tuple[Grid, np.ndarray]:
        """The grid and values (slices, rows, columns): thick slices as acquired, and otherwise axial ones."""
        spacing = np.linalg.norm(self.steps, axis=1)
        coarse = spacing.max() > _THICK * np.median(spacing)
        axis = int(spacing.argmax() if coarse else np.abs(self.steps[:, 2] / spacing).argmax())
        if 1 in self.values.shape:
            axis = self.values.shape.index(1)
        values, (across, down, right) = (
            np.moveaxis(self.values, axis, 0),
            self.steps[[axis, *np.delete(range(3), axis)]],
        )
        origins = self.origin + np.outer(np.arange(len(values)), across)
        order = slice(None, None, 1 if across @ np.cross(right, down) > 0 else -1)
        down_mm, right_mm = np.delete(spacing, axis)
        _, rows, columns = values.shape
        grid = Grid(rows, columns, (down_mm, right_mm), right / right_mm, down / down_mm, origins[order])
        return grid, values[order]


def is_volume_file(path: Path) -> bool:
    return path.name.lower().endswith(tuple(_READERS))


def read_volume(path: Path) -> Volume:
    """Raises InputError, without the file's name, if it is missing, damaged, too large or no single image."""
    kind = next((reader for ending, reader in _READERS.items() if path.name.lower().endswith(ending)), None)
    if not path.is_file():
        raise InputError("there is no such file (paths are relative to the sheet)")
    if kind is None:
        raise InputError(f"its name does not end in {', '.join(_READERS)}")
    reader = sitk.ImageFileReader()
    reader.SetImageIO(kind)
    reader.SetFileName(str(path))
    picture = kind == "PNGImageIO"
    try:
        reader.ReadImageInformation()
        _check_size(reader, picture)
        if kind == "NiftiImageIO":
            _check_complete(path, reader)
        image = reader.Execute()
    except (RuntimeError, OSError, EOFError, zlib.error) as error:
        raise InputError(
            f"it is damaged or cannot be read ({str(error).strip().splitlines()[-1]})"
        ) from error
    values = sitk.GetArrayFromImage(image)
    if picture and values.ndim == 3:
        values = _grey(values)
    rank = image.GetDimension()
    origin, steps = np.zeros(3), np.eye(3)
    if not picture:
        origin[:rank] = image.GetOrigin()
        steps[:rank, :rank] = (np.reshape(image.GetDirection(), (rank, rank)) * image.GetSpacing()).T
    return Volume(values.reshape(-1, *values.shape[-2:]), origin, steps[::-1], picture)


def place_voxels(mask: Volume, grid: Grid, tolerance_mm: float) -> np.ndarray:
    """The mask's values on an evenly spaced `grid`.

    It may be flipped, transposed or cropped, never resampled.
    """
    across = (
        grid.origins[1] - grid.origins[0]
        if len(grid.origins) > 1
        else mask.steps[np.abs(mask.steps @ grid.normal).argmax()]
    )
    steps = np.vstack([across, grid.plane(0).steps])
    turn, offset = (
        np.rint(part @ np.linalg.pinv(steps)).astype(int)
        for part in (mask.steps, mask.origin - grid.origins[0])
    )
    corners = np.argwhere(np.ones((2, 2, 2))) * (np.array(mask.values.shape) - 1)
    landed = offset + corners @ turn
    error = np.linalg.norm(
        grid.origins[0] + landed @ steps - mask.origin - corners @ mask.steps, axis=1
    ).max()
    if not np.array_equal(turn @ turn.T, np.eye(3)) or error > tolerance_mm:
        raise InputError(
            f"by its header, its voxels (spacing {np.linalg.norm(mask.steps, axis=1).round(4).tolist()} mm) "
            f"do not coincide with the image's (spacing {np.linalg.norm(steps, axis=1).round(4).tolist()} "
            f"mm) within {tolerance_mm} mm. Resample it to the image, or restore its header"
        )
    if sorted(mask.values.shape) == sorted(grid.shape) and (
        landed.min(axis=0).any() or (landed.max(axis=0) + 1 != grid.shape).any()
    ):
        raise InputError(
            "it has the image's size but by its header lies elsewhere, so the header is probably lost"
        )
    found = np.argwhere(mask.values)
    voxels = offset + found @ turn
    outside = ((voxels < 0) | (voxels >= grid.shape)).any(axis=1)
    if outside.any():
        raise InputError(f"{outside.sum()} of its {len(voxels)} voxels lie outside the image")
    placed = np.zeros(grid.shape, mask.values.dtype)
    placed[*voxels.T] = mask.values[*found.T]
    return placed


def _grey(colours: np.ndarray) -> np.ndarray:
    """A grey picture that was saved in colour keeps its whole numbers, which are stored in half the space."""
    first = np.ascontiguousarray(colours[..., 0])
    if colours.shape[2] < 3 or all(np.array_equal(first, colours[..., other]) for other in (1, 2)):
        return first
    return colours[..., :3] @ _LUMA


def _check_size(reader: sitk.ImageFileReader, picture: bool) -> None:
    size = reader.GetSize()
    if len(size) > 3 or (reader.GetNumberOfComponents() > 1 and not picture):
        raise InputError("it holds several volumes or channels. Save one to a file")
    if max(size[:2]) > MAX_SIDE or max(size) > MAX_SLICES or math.prod(size) > MAX_VOXELS:
        raise InputError(
            f"its size {size} is beyond the limits of {MAX_SIDE} pixels a side, {MAX_SLICES} slices and "
            f"{MAX_VOXELS} voxels"
        )


def _check_complete(path: Path, reader: sitk.ImageFileReader) -> None:
    """ITK fills the rest of a cut NIfTI file with zeros, which would erase a lesion."""
    expected = (
        float(reader.GetMetaData("vox_offset"))
        + math.prod(reader.GetSize()) * int(reader.GetMetaData("bitpix")) // 8
    )
    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
        length = file.seek(0, 2)
    if length < expected:
        raise InputError(f"it is cut off at {length} of {expected:.0f} bytes")
