"""Volume files as arrays with their place in the patient.

Each reader's library takes a second to load, so it is imported only when a file needs it.
"""

import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lesionprobe.base.errors import InputError
from lesionprobe.imaging.geometry import Grid
from lesionprobe.imaging.images import COLOUR
from lesionprobe.ingest.channel_choice import Channel, chosen
from lesionprobe.ingest.pictures.picture_files import is_picture
from lesionprobe.ingest.volumes.stored_volume import Place, StoredVolume
from lesionprobe.ingest.volumes.volume_names import ENDINGS, NIFTI_ENDINGS, has_ending, is_volume

_THICK = 1.5  # An axis this much coarser than the others is the one along which the slices were acquired.
_SQUARE = 0.01  # The cosine between rows and columns that a `Grid` allows.
_MOST_SKEW = 0.25
_AIR_HU = -800


@dataclass(frozen=True)
class Volume:
    """Voxel `index` (3,) of `values` lies at `origin + index @ steps`, in LPS mm. A picture has two axes.

    Attributes:
        notes: what was done beyond plain reading.
        may_hold_text: by its header, text such as a name may be burnt into it.
    """

    values: np.ndarray
    origin: np.ndarray
    steps: np.ndarray
    notes: tuple[str, ...] = ()
    may_hold_text: bool = False

    def points(self) -> np.ndarray:
        """(n, 3) mm of the voxels that are not 0."""
        return self.origin + np.argwhere(self.values) @ self.steps

    def sliced(self) -> tuple[Grid, np.ndarray]:
        """The grid and values (slices, rows, columns): thick slices as acquired, and otherwise axial ones."""
        spacing, axis = np.linalg.norm(self.steps, axis=1), _slice_axis(self.steps, self.values.shape)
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


def shows_air(slices: np.ndarray | Sequence[np.ndarray]) -> bool:
    """Whether the middle of (slices, rows, columns) has values as low as air's in HU, as only a CT has."""
    return bool((slices[len(slices) // 2] < _AIR_HU).mean() > 0.005)


def modality_by_values(slices: np.ndarray | Sequence[np.ndarray]) -> tuple[str, str]:
    """For a file that names none, with a note."""
    return (
        ("CT", "taken as CT by its values") if shows_air(slices) else ("OT", "taken as not CT by its values")
    )


def is_volume_file(path: Path) -> bool:
    """Whether its name is that of a volume file or of a picture."""
    return is_volume(path) or is_picture(path)


@contextmanager
def opened(path: Path) -> Iterator[StoredVolume]:
    """The checked header. What a library raises while it or the voxels are read becomes an InputError."""
    if not path.is_file():
        raise InputError("there is no such file (paths are relative to the sheet)")
    if not has_ending(path):
        raise InputError(f"its name ends neither as a picture's nor in {', '.join(ENDINGS)}")
    if has_ending(path, NIFTI_ENDINGS):
        from lesionprobe.ingest.volumes.nifti_reader import open_nifti as open_file
    else:
        from lesionprobe.ingest.volumes.itk_reader import open_with_itk as open_file
    try:
        with np.errstate(invalid="ignore", over="ignore"):  # What is not finite is looked for afterwards.
            yield open_file(path)
    except InputError:
        raise
    except (RuntimeError, OSError, EOFError, ValueError, TypeError, MemoryError, zlib.error) as error:
        cause = (str(error).strip() or type(error).__name__).splitlines()[-1]
        raise InputError(f"it is damaged or cannot be read ({cause})") from error


def channel_numbers(file: StoredVolume, channel: Channel) -> list[int]:
    """What `cohort.channel` means for this file. A name means nothing to a file with a single channel."""
    wanted = [channel] if isinstance(channel, str | int) else channel or []
    named = any(isinstance(name, str) for name in wanted)
    if named and file.channels == 1:
        return [0]
    if channel == "grey":
        raise InputError(
            f"it holds several volumes: {file.channels} channels or time points. Save one to a file"
        )
    return chosen(
        COLOUR if named and file.channels in (3, 4) else list(map(str, range(file.channels))), channel
    )


def image_of(file: StoredVolume, channel: int) -> Volume:
    """One channel, with finite values and with slices whose rows and columns are square."""
    values = file.scaled(file.read(slice(channel, channel + 1)))[0]
    notes = list(file.notes)
    if len(file.places) > 1 and file.places[1].name == "qform":
        notes.append("it is placed by its sform")
    if file.unoriented:
        notes.append("its header has no trustworthy orientation, so it may be shown mirrored or turned")
    if file.channels > 1:
        notes.append(f"channel {channel} of its {file.channels} is read")
    if values.dtype.kind == "f" and not (finite := np.isfinite(values)).all():
        if not finite.any():
            raise InputError("it holds no finite value")
        low, high = values.min(initial=np.inf, where=finite), values.max(initial=-np.inf, where=finite)
        if (missing := np.isnan(values)).any():
            notes.append(f"its {missing.sum()} voxels of NaN are given its lowest value, {low:g}")
        if infinite := np.isinf(values).sum():
            notes.append(f"its {infinite} infinite voxels are given its lowest or highest value")
        values = np.nan_to_num(values, nan=low, neginf=low, posinf=high)
    _, origin, steps = file.places[0]
    down, right = np.delete(range(3), _slice_axis(steps, file.shape))
    if abs(skew := _cosine(steps[down], steps[right])) > _SQUARE:
        angle = f"its rows and columns are {np.degrees(np.arcsin(abs(skew))):.1f} degrees from square"
        if abs(skew) > _MOST_SKEW:
            raise InputError(f"{angle}. Resample it")
        steps = steps.copy()
        steps[down] -= steps[right] * (steps[down] @ steps[right]) / (steps[right] @ steps[right])
        moved = file.places[0].distance(Place("", origin, steps), file.shape)
        notes.append(f"{angle} and are taken as square, so positions are off by up to {moved:.1f} mm")
    return Volume(values, origin, steps, tuple(notes))


def _cosine(one: np.ndarray, other: np.ndarray) -> float:
    return float(one @ other / np.linalg.norm(one) / np.linalg.norm(other))


def _slice_axis(steps: np.ndarray, shape: tuple[int, ...]) -> int:
    if 1 in shape:
        return shape.index(1)
    spacing = np.linalg.norm(steps, axis=1)
    coarse = spacing.max() > _THICK * np.median(spacing)
    axis = int(spacing.argmax() if coarse else np.abs(steps[:, 2] / spacing).argmax())
    # A sheared volume is an exact stack of square slices along one axis at most.
    square = [one for one in (axis, 0, 1, 2) if abs(_cosine(*np.delete(steps, one, 0))) <= _SQUARE]
    return square[0] if square else axis
