"""Put the slices of one DICOM series in order."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lesionprobe.base.errors import InputError
from lesionprobe.imaging.geometry import Grid, Plane
from lesionprobe.ingest.dicom.headers import Header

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


def stack_series(
    headers: Sequence[Header], named: Collection[tuple[str, int | None]], tolerance_mm: float
) -> Stack:
    """Sort a series along its normal.

    Of different slices at one position, the one in `named` (the sources of the SEGs' frames) is kept;
    failing that, the lowest acquisition number, instance number and UID.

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
    positions = np.array([piece.plane.origin for piece in slices]) @ normal
    order = np.argsort(positions, kind="stable")
    places = np.split(order, np.flatnonzero(np.diff(positions[order]) > SAME_POSITION_MM) + 1)
    if len(places) > 1 and all(len(place) > 1 for place in places):
        raise InputError(
            f"every position holds several slices, as in {slices[places[0][0]].name} and "
            f"{slices[places[0][1]].name}: it is several volumes, such as phases or echoes. Name all "
            "but one in cohort.ignore"
        )

    def is_named(piece: Slice) -> bool:
        return (piece.header.sop_uid, None) in named or (piece.header.sop_uid, piece.frame) in named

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
    return Stack(grid, kept, dropped)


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
