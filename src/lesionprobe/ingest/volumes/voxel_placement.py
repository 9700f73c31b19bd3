"""Match the voxels of a label map to those of an image's grid, without resampling."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lesionprobe.base.errors import InputError
from lesionprobe.imaging.geometry import Grid
from lesionprobe.ingest.volumes.stored_volume import Place

_ROUNDING = 0.25  # Of a voxel. Within it, there is no doubt which voxel a converter meant.
_LOST = "it has the image's size but by its header lies elsewhere, so the header is probably lost or mirrored"


@dataclass(frozen=True)
class VoxelMatch:
    """Pixel `p` (2,) of the mask's slice `k` along `axis` is `offsets[k] + p @ turn` of slice `indices[k]`.

    The index is -1 where the image has no slice.
    """

    axis: int
    indices: np.ndarray
    offsets: np.ndarray
    turn: np.ndarray
    note: str = ""

    def apply(self, values: np.ndarray, grid: Grid) -> np.ndarray:
        """`values` in the grid's shape. Raises InputError if any but 0 falls outside."""
        placed, outside = np.zeros(grid.shape, values.dtype), 0
        slices = np.moveaxis(values, self.axis, 0)
        for number in np.flatnonzero(slices.any(axis=(1, 2))):
            found = np.argwhere(slices[number])
            pixels = self.offsets[number] + found @ self.turn
            inside = ((pixels >= 0) & (pixels < grid.shape[1:])).all(axis=1) & (self.indices[number] >= 0)
            outside += int((~inside).sum())
            placed[self.indices[number], *pixels[inside].T] = slices[number][*found[inside].T]
        if outside:
            raise InputError(f"{outside} of its {np.count_nonzero(values)} voxels lie outside the image")
        return placed


def match_voxels(
    place: Place,
    used: np.ndarray,
    grid: Grid,
    tolerance_mm: float,
    *,
    converted: bool = False,
    trust: bool = False,
) -> VoxelMatch:
    """The mask may be flipped, transposed, cropped or padded, and the grid uneven or tilted.

    Args:
        used: bool, in the mask's shape: its voxels that are not background.
        converted: the image is DICOM, so the mask's header is a converter's approximation of the grid.
        trust: lay a mask slice for slice on uneven slices even where its positions say otherwise.

    Raises:
        InputError: the voxels do not coincide.
    """
    axis = int(np.abs(place.steps @ grid.normal).argmax())
    count, across, within = used.shape[axis], place.steps[axis], np.delete(place.steps, axis, 0)
    pixel_steps = grid.plane(0).steps
    to_pixels = np.linalg.pinv(pixel_steps)
    turn = np.rint(within @ to_pixels).astype(int)
    gaps, step = np.diff(grid.positions), abs(across @ grid.normal)
    spacings = (
        np.linalg.norm(place.steps, axis=1),
        np.array([np.median(gaps) if len(gaps) else step, *grid.spacing]),
    )
    apart = InputError(
        f"by its header, its voxels (spacing {spacings[0].round(4).tolist()} mm) do not coincide with the "
        f"image's (spacing {spacings[1].round(4).tolist()} mm) within {tolerance_mm} mm. Resample it to the "
        "image, or restore its header"
    )
    if not np.array_equal(turn @ turn.T, np.eye(2)):
        raise apart

    corners = np.argwhere(np.ones((2, 2))) * (np.delete(used.shape, axis) - 1)
    points = (place.origin + np.outer(np.arange(count), across))[:, None] + corners @ within
    heights = (points @ grid.normal).mean(axis=1)
    nearest = np.searchsorted(grid.positions[:-1] + gaps / 2, heights)
    offsets = np.rint((points[:, 0] - grid.origins[nearest]) @ to_pixels).astype(int)
    landed = offsets[:, None] + corners @ turn
    misses = points - grid.origins[nearest, None] - landed @ pixel_steps
    errors = np.linalg.norm(misses, axis=2).max(axis=1)
    shares = np.abs(misses @ np.column_stack([to_pixels, grid.normal / step])).max(axis=(1, 2))
    fits = (errors <= tolerance_mm) | (converted & (shares <= _ROUNDING))
    # The other slices are beyond the image's ends, or where it lacks a slice.
    near = np.abs(heights - grid.positions[nearest]) < 0.75 * step
    covers = (landed.min(axis=1) == 0).all(axis=1) & (landed.max(axis=1) + 1 == grid.shape[1:]).all(axis=1)
    whole = sorted(used.shape) == sorted(grid.shape)
    same_step = not len(gaps) or 0.6 * gaps.min() < step < 1.5 * gaps.max()
    coincides = same_step and fits[near].all() and (np.abs(np.diff(nearest[near])) == 1).all()
    match = VoxelMatch(axis, np.where(near, nearest, -1), offsets, turn)
    if coincides and not (whole and not (near & covers).all()):
        error = errors[near].max(initial=0)
        rounded = f"its positions are up to {error:.2f} mm from the image's, which is taken for rounding"
        return replace(match, note=rounded if error > tolerance_mm else "")
    if converted and count == len(grid.origins) > 1:
        order = np.arange(count)[:: 1 if heights[-1] > heights[0] else -1]
        anchors = [end for end in (0, -1) if fits[end] and covers[end] and nearest[end] == order[end]]
        if anchors and _was_evened(grid, across, tolerance_mm):
            filled = np.moveaxis(used, axis, 0).any(axis=(1, 2))
            uneven = np.ptp(gaps) > tolerance_mm
            if uneven and not trust and (nearest != order)[filled].any():
                raise InputError(
                    "it has as many slices as the image, but evenly spaced where the image's are not, so "
                    "their numbers and their positions disagree. If it was drawn on the image's own slices, "
                    "set cohort.repair_orientation"
                )
            fault = "uneven spacing" if uneven else "tilt or exact spacing"
            note = f"its header lacks the {fault} of the image's slices, so it is laid slice for slice"
            return VoxelMatch(axis, order, np.tile(offsets[anchors[0]], (count, 1)), turn, note)
    raise InputError(_LOST) if coincides else apart


def _was_evened(grid: Grid, across: np.ndarray, tolerance_mm: float) -> bool:
    """Whether `across` is a step that converters give to slices that are not one straight, even stack."""
    moves = np.diff(grid.origins, axis=0)
    steps: Sequence[np.ndarray] = moves[0], moves[-1], moves.mean(axis=0), np.median(moves, axis=0)
    lengths = np.array([(np.linalg.norm(step), step @ grid.normal) for step in steps])
    directions = np.array([grid.normal, *(step / np.linalg.norm(step) for step in steps)])
    length = np.linalg.norm(across)
    parallel = np.linalg.norm(np.cross(directions, across / length), axis=1).min() < 1e-3
    return bool(parallel and np.abs(lengths - length).min() * len(moves) <= tolerance_mm)
