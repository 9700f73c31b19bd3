"""Where pixels lie in the patient, and how a frame of a mask is laid on an image.

Coordinates are LPS millimetres: x to the patient's left, y to the back, z to the head. A position is that
of a pixel's centre. Nothing here knows a file format.
"""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from lesionprobe.base.errors import InputError

# Far above any real scan. A header that claims more is refused before memory is set aside for it.
MAX_SIDE = 8192
MAX_SLICES = 20_000
MAX_FRAMES = 250_000
MAX_VOXELS = 4_000_000_000  # of a file that is read whole

_DIRECTION_ERROR = 0.01  # Some scanners write direction cosines with three decimals.


@dataclass(frozen=True, slots=True)
class Plane:
    """One frame of pixels in space. The fields mean what they do in `Grid`."""

    rows: int
    columns: int
    spacing: tuple[float, ...]
    row_direction: tuple[float, ...]
    column_direction: tuple[float, ...]
    origin: tuple[float, ...]

    def __post_init__(self) -> None:
        _check_frame(self.rows, self.columns, self.spacing, self.row_direction, self.column_direction)
        if len(self.origin) != 3 or not np.isfinite(self.origin).all():
            raise InputError(f"the position {self.origin} is not a point in space")

    @property
    def steps(self) -> np.ndarray:
        """(2, 3) mm: the move from one row to the next, and from one column to the next."""
        directions = np.array([_unit(self.column_direction), _unit(self.row_direction)])
        return directions * np.array(self.spacing)[:, None]

    @property
    def corners(self) -> np.ndarray:
        """(4, 2) row and column of the corner pixels, where any error in geometry is largest."""
        return np.array([[0, 0], [0, 1], [1, 0], [1, 1]]) * (self.rows - 1, self.columns - 1)

    def points(self, pixels: np.ndarray) -> np.ndarray:
        """(n, 3) mm for (n, 2) rows and columns."""
        return np.array(self.origin) + pixels @ self.steps


@dataclass(frozen=True, eq=False)
class Grid:
    """A stack of parallel slices, each at its true position, so that gaps and gantry tilt are kept.

    Attributes:
        spacing: mm between rows, then mm between columns.
        row_direction: unit vector along which the column index grows (DICOM's first triplet).
        column_direction: unit vector along which the row index grows.
        origins: (n, 3) mm of each slice's first pixel, ascending along `normal`.
    """

    rows: int
    columns: int
    spacing: tuple[float, ...]
    row_direction: np.ndarray
    column_direction: np.ndarray
    origins: np.ndarray
    frame_of_reference: str = ""

    def __post_init__(self) -> None:
        _check_frame(self.rows, self.columns, self.spacing, self.row_direction, self.column_direction)
        object.__setattr__(self, "spacing", tuple(float(step) for step in self.spacing))
        object.__setattr__(self, "row_direction", _unit(self.row_direction))
        object.__setattr__(self, "column_direction", _unit(self.column_direction))
        object.__setattr__(self, "origins", np.array(self.origins, dtype=float).reshape(-1, 3))
        if not 1 <= len(self.origins) <= MAX_SLICES:
            raise InputError(f"it has {len(self.origins)} slices, outside the limits of 1 to {MAX_SLICES}")
        if not np.isfinite(self.origins).all() or (np.diff(self.positions) <= 0).any():
            raise InputError("the slice positions do not ascend along the slice normal")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Grid) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)

    @cached_property
    def normal(self) -> np.ndarray:
        return _unit(np.cross(self.row_direction, self.column_direction))

    @cached_property
    def positions(self) -> np.ndarray:
        """(n,) mm along the normal."""
        return self.origins @ self.normal

    @property
    def shape(self) -> tuple[int, int, int]:
        """Slices, rows, columns."""
        return len(self.origins), self.rows, self.columns

    @cached_property
    def digest(self) -> str:
        """A hash of everything that says where a voxel is."""
        numbers = np.hstack(
            [self.shape, self.spacing, self.row_direction, self.column_direction, self.origins.ravel()]
        )
        millionths = np.rint(numbers * 1e6).astype("<i8")
        return hashlib.sha256(millionths.tobytes() + self.frame_of_reference.encode()).hexdigest()

    def plane(self, index: int) -> Plane:
        vectors = (self.row_direction, self.column_direction, self.origins[index])
        return Plane(self.rows, self.columns, self.spacing, *(tuple(vector.tolist()) for vector in vectors))

    def points(self, voxels: np.ndarray) -> np.ndarray:
        """(n, 3) mm for (n, 3) slices, rows and columns. Rows and columns may be fractions."""
        return self.origins[voxels[:, 0].astype(int)] + voxels[:, 1:] @ self.plane(0).steps

    def to_json(self) -> dict[str, Any]:
        """Plain values from which `Grid(**values)` makes the same grid."""
        return {
            "rows": int(self.rows),
            "columns": int(self.columns),
            "spacing": list(self.spacing),
            "row_direction": self.row_direction.tolist(),
            "column_direction": self.column_direction.tolist(),
            "origins": self.origins.tolist(),
            "frame_of_reference": self.frame_of_reference,
        }


@dataclass(frozen=True)
class Placement:
    """A frame's pixel (row, column) is pixel `offset + (row, column) @ turn` of slice `index`."""

    index: int
    offset: np.ndarray
    turn: np.ndarray

    def apply(self, frame: np.ndarray, grid: Grid) -> np.ndarray:
        """The true pixels of `frame` as a bool (rows, columns) slice of the grid. None may fall outside."""
        pixels = self.offset + np.argwhere(frame) @ self.turn
        outside = ((pixels < 0) | (pixels >= (grid.rows, grid.columns))).any(axis=1)
        if outside.any():
            raise InputError(f"{outside.sum()} of its {len(pixels)} voxels lie outside the image")
        placed = np.zeros((grid.rows, grid.columns), bool)
        placed[pixels[:, 0], pixels[:, 1]] = True
        return placed


def locate(frame: Plane, grid: Grid, tolerance_mm: float) -> Placement:
    """Match a frame to the grid pixel for pixel. It may be flipped, transposed or cropped, never resampled.

    Raises:
        InputError: a pixel of the frame would end up more than `tolerance_mm` from where it says it is.
    """
    corners = frame.points(frame.corners)
    heights = corners @ grid.normal
    if np.ptp(heights) > 2 * tolerance_mm:
        raise InputError("its orientation is not parallel to the image's slices")
    index = int(np.abs(grid.positions - heights.mean()).argmin())
    if abs(grid.positions[index] - heights.mean()) > tolerance_mm:
        raise InputError(
            f"the image has no slice at {heights.mean():.3f} mm; the nearest is at "
            f"{grid.positions[index]:.3f} mm"
        )
    target = grid.plane(index)
    to_pixels = np.linalg.pinv(target.steps)
    turn = np.rint(frame.steps @ to_pixels).astype(int)
    offset = np.rint((corners[0] - target.origin) @ to_pixels).astype(int)
    if not np.array_equal(turn @ turn.T, np.eye(2)):
        raise InputError(
            f"its pixel spacing {frame.spacing} mm or its orientation does not match the image, whose "
            f"spacing is {grid.spacing} mm"
        )
    error = np.linalg.norm(target.points(offset + frame.corners @ turn) - corners, axis=1).max()
    if error > tolerance_mm:
        raise InputError(
            f"by its position, orientation and spacing, its pixels lie up to {error:.3f} mm from the "
            f"image's; cohort.tolerance_mm is {tolerance_mm}"
        )
    return Placement(index, offset, turn)


def slice_widths(grid: Grid, thickness_mm: float) -> np.ndarray:
    """(n,) mm that each slice stands for: half way to each neighbour, but not across a gap."""
    steps = np.diff(grid.positions)
    if not len(steps):
        return np.array([thickness_mm])
    usual = np.quantile(steps, 0.5, method="lower")
    steps = np.where(steps > 1.5 * np.fmax(usual, thickness_mm), usual, steps)
    sides = np.concatenate([steps[:1], steps, steps[-1:]])
    return (sides[:-1] + sides[1:]) / 2


def _unit(vector: Any) -> np.ndarray:
    vector = np.array(vector, dtype=float)
    length = np.linalg.norm(vector)
    # A vector that is already a unit is left bit for bit, so that a stored grid keeps its digest.
    return vector if abs(length - 1) < 1e-12 else vector / length


def _check_frame(rows: int, columns: int, spacing: Any, along_row: Any, along_column: Any) -> None:
    if not (1 <= rows <= MAX_SIDE and 1 <= columns <= MAX_SIDE):
        raise InputError(f"its size of {rows} x {columns} pixels is outside the limits of 1 to {MAX_SIDE}")
    if len(spacing) != 2 or not all(0 < step < np.inf for step in spacing):
        raise InputError(f"the pixel spacing {spacing} is not two positive numbers")
    if len(along_row) == len(along_column) == 3:
        directions = np.array([along_row, along_column], dtype=float)
        if np.abs(directions @ directions.T - np.eye(2)).max() <= _DIRECTION_ERROR:
            return
    raise InputError(f"the orientation {along_row}, {along_column} is not two perpendicular unit vectors")
