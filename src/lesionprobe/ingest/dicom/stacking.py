"""Put the slices of one DICOM series in order."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from lesionprobe.base.errors import InputError
from lesionprobe.imaging.geometry import Grid, Plane
from lesionprobe.ingest.dicom.headers import Header
from lesionprobe.ingest.dicom.phases import Marks, split_volumes

SAME_POSITION_MM = 0.01
_PARALLEL = np.cos(np.radians(20))  # A slice turned further than this from the rest is a localizer.


class Slice(NamedTuple):
    header: Header
    frame: int
    plane: Plane

    @property
    def name(self) -> str:
        suffix = f" frame {self.frame + 1}" if len(self.header.frames) > 1 else ""
        return self.header.file.path + suffix


@dataclass(frozen=True)
class Stack:
    """`slices` are in the grid's order. `dropped` are the others, each with its reason."""

    grid: Grid
    slices: list[Slice]
    dropped: list[tuple[Slice, str]]
    notes: list[str] = field(default_factory=list)


def stack_series(
    headers: Sequence[Header], named: Collection[tuple[str, int | None]], tolerance_mm: float
) -> Stack:
    """Sort a series along its normal.

    `named` are the slices that masks refer to. Of several volumes, the one that holds them is kept. Of a
    slice that was taken twice, the named one is; failing that, the lowest acquisition number, instance
    number and UID.

    Raises:
        InputError: a file is damaged, or the slices are not one volume.
    """
    for header in headers:
        if header.problem:
            raise InputError(f"{header.file.path}: {header.problem}")
    slices = [
        Slice(header, number, frame.plane)
        for header in sorted(headers, key=lambda header: (header.order, header.sop_uid))
        for number, frame in enumerate(header.frames)
        if frame.plane
    ]
    slices, dropped, model = _parallel(slices, tolerance_mm)
    normal = _normal(model.plane)

    def is_named(piece: Slice) -> bool:
        return (piece.header.sop_uid, None) in named or (piece.header.sop_uid, piece.frame) in named

    total = len(slices)
    # The echo that is chosen may in turn hold several phases.
    while len(volume := _one_volume(slices, _places(slices, normal), is_named)) < len(slices):
        slices = volume
    notes = [
        f"it holds several volumes, such as phases or echoes: the one of {slices[0].name} is read, and "
        f"{total - len(slices)} other slices are left out"
    ] * (len(slices) < total)
    places = _places(slices, normal)
    kept = []
    for place in places:
        first, *others = sorted((slices[i] for i in sorted(place)), key=lambda piece: not is_named(piece))
        why = "which a SEG names" if is_named(first) else "which was acquired first"
        dropped += [
            (other, f"a second slice at the same position as {first.name}, {why}") for other in others
        ]
        kept.append(first)
    plane = model.plane
    grid = Grid(
        plane.rows,
        plane.columns,
        plane.spacing,
        np.array(plane.row_direction),
        np.array(plane.column_direction),
        np.array([piece.plane.origin for piece in kept]),
        model.header.frame_of_reference,
    )
    return Stack(grid, kept, dropped, notes)


def _places(slices: list[Slice], normal: np.ndarray) -> list[np.ndarray]:
    """The indices of the slices at each position, in ascending order of position."""
    positions = np.array([piece.plane.origin for piece in slices]) @ normal
    order = np.argsort(positions, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(positions[order]) > SAME_POSITION_MM) + 1)


def _one_volume(
    slices: list[Slice], places: list[np.ndarray], is_named: Callable[[Slice], bool]
) -> list[Slice]:
    numbers = {int(index): number for number, place in enumerate(places) for index in place}
    volumes = split_volumes(
        [numbers[index] for index in range(len(slices))],
        [piece.header.marks[piece.frame] if piece.header.marks else Marks() for piece in slices],
        [(piece.header.order, piece.frame) for piece in slices],
    )
    if volumes and len(volumes) == 1:
        return slices
    named = [index for index, piece in enumerate(slices) if is_named(piece)]
    if volumes is None and sorted(numbers[index] for index in named) == list(range(len(places))):
        return [slices[index] for index in named]
    chosen = [volume for volume in volumes or [] if set(volume) & set(named)]
    if volumes and not named and len(slices) - 1 == len(places) > 2:  # One stray slice is no volume.
        chosen = [volume for volume in volumes if len(volume) == len(places)]
    if len(chosen) == 1:
        return [slices[index] for index in chosen[0]]
    first, second = (slices[index] for index in max(places, key=len)[:2])
    why = "no mask names one of them" if not named else "its masks name more than one of them"
    advice = "Name all but one in cohort.ignore"
    if first.header is second.header:
        advice = "Save the one that you want as a file of its own"
    raise InputError(
        f"positions hold several slices, as in {first.name} and {second.name}: it is several volumes, such "
        f"as phases or echoes, and {why if volumes else 'their headers do not tell them apart'}. {advice}"
    )


def _parallel(slices: list[Slice], tolerance_mm: float) -> tuple[list[Slice], list[tuple[Slice, str]], Slice]:
    """The slices that share one orientation, those that cross them, and a typical one."""
    looks = [tuple(round(x, 2) for x in s.plane.row_direction + s.plane.column_direction) for s in slices]
    model = slices[looks.index(Counter(looks).most_common(1)[0][0])]
    normal = _normal(model.plane)
    steps = model.plane.steps
    kept, dropped = [], []
    for piece in slices:
        plane = piece.plane
        if abs(_normal(plane) @ normal) < _PARALLEL:
            dropped.append((piece, "a localizer: it crosses the other slices of its series"))
            continue
        differences = {
            "patient": piece.header.patient != model.header.patient,
            "frame of reference": piece.header.frame_of_reference != model.header.frame_of_reference,
            "photometric interpretation": piece.header.photometric != model.header.photometric,
            "size": (plane.rows, plane.columns) != (model.plane.rows, model.plane.columns),
            "orientation or pixel spacing": (
                np.linalg.norm(plane.corners @ (plane.steps - steps), axis=1).max() > tolerance_mm
            ),
        }
        for what, differs in differences.items():
            if differs:
                raise InputError(f"{piece.name} differs from {model.name} in {what}")
        kept.append(piece)
    if len(dropped) >= len(kept):
        raise InputError(f"its slices have no main orientation: {dropped[0][0].name} crosses {model.name}")
    return kept, dropped, model


def _normal(plane: Plane) -> np.ndarray:
    normal = np.cross(plane.row_direction, plane.column_direction)
    return normal / np.linalg.norm(normal)
