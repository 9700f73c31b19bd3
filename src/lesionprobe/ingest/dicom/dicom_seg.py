"""Lay a DICOM-SEG file on its image, frame by frame."""

import re
import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pydicom
from pydicom import Dataset

from lesionprobe.base.errors import InputError
from lesionprobe.imaging.geometry import Plane, locate
from lesionprobe.imaging.images import Image
from lesionprobe.imaging.masks import MaskSettings, Outline
from lesionprobe.ingest.dicom.headers import Frame, read_frames, text
from lesionprobe.ingest.dicom.pixels import decode
from lesionprobe.ingest.manifests import MaskFile

_BACKGROUND_CODE = "125040"


def read_seg(
    folder: Path, entry: MaskFile, image: Image, settings: MaskSettings
) -> tuple[list[Outline], str]:
    """The segments of one file of a manifest, and a note of what was done beyond plain reading."""
    if entry.get("problem"):
        raise InputError(entry["problem"])
    reader = _SegReader(folder, entry["file"][0], image, settings)
    return reader.read(), "; ".join(sorted(reader.notes))


class _SegReader:
    def __init__(self, folder: Path, name: str, image: Image, settings: MaskSettings) -> None:
        self.path = folder / name
        self.image = image
        self.settings = settings
        self.notes: set[str] = set()
        # A frame may name a multi-frame file as a whole, or one frame of it.
        self.slices_of: dict[tuple[str, int | None], list[int]] = {}
        for index, source in enumerate(zip(image.sop_instance_uids, image.source["frames"], strict=True)):
            self.slices_of[source] = [index]
            self.slices_of.setdefault((source[0], None), []).append(index)
        try:
            with warnings.catch_warnings(action="ignore"):
                dataset = pydicom.dcmread(self.path, stop_before_pixels=True, force=True)
                self.frames = read_frames(dataset)
                self.frame_of_reference = text(dataset, "FrameOfReferenceUID")
                self.type = text(dataset, "SegmentationType")
                self.full = int(dataset.MaximumFractionalValue) if self.type == "FRACTIONAL" else 1
                self.background = _background(dataset) if self.type == "LABELMAP" else set()
                self.outlines = _outlines(dataset, name)
        except InputError:
            raise
        except Exception as error:  # pydicom parses a value when it is first used.
            raise InputError(f"its header is incomplete or damaged ({error})") from error

    def read(self) -> list[Outline]:
        if self.type not in ("BINARY", "FRACTIONAL", "LABELMAP"):
            raise InputError(f"its SegmentationType {self.type!r} is not BINARY, FRACTIONAL or LABELMAP")
        if self.frame_of_reference != self.image.grid.frame_of_reference:
            raise InputError(
                f"its frame of reference ({self.frame_of_reference or 'none'}) is not the image's "
                f"({self.image.grid.frame_of_reference or 'none'})"
            )
        in_file: Counter[int | None] = Counter()
        for number, segment, pixels in self._pieces():
            if segment not in self.outlines:
                raise InputError(
                    f"frame {number + 1} holds segment {segment}, which the file does not describe"
                )
            try:
                self.outlines[segment].add(*self._place(self.frames[number], pixels))
            except InputError as error:
                raise InputError(f"frame {number + 1}: {error}") from error
            in_file[segment] += int(pixels.sum())
        for segment, outline in self.outlines.items():
            if outline.voxels != in_file[segment]:
                raise InputError(
                    f"segment {segment} has {in_file[segment]} voxels in the file but {outline.voxels} on "
                    "the image: its frames overlap"
                )
        return [outline for segment, outline in self.outlines.items() if segment not in self.background]

    def _decode(self) -> Iterator[tuple[int, np.ndarray]]:
        numbers = range(len(self.frames))
        return zip(numbers, decode(self.path, numbers), strict=True)

    def _pieces(self) -> Iterator[tuple[int, int | None, np.ndarray]]:
        """Frame, segment and bool pixels. Empty frames are left out: they have nothing to misplace."""
        lowest = self._lowest_fraction() if self.type == "FRACTIONAL" else 1
        for number, values in self._decode():
            if self.type == "LABELMAP":
                for segment in sorted(set(np.unique(values).tolist()) - self.background):
                    yield number, segment, values == segment
            elif (pixels := values >= lowest).any():
                yield number, self.frames[number].segment, pixels

    def _lowest_fraction(self) -> float:
        """The lowest stored value that is inside a segment."""
        peaks: Counter[int | None] = Counter()
        for number, values in self._decode():
            segment = self.frames[number].segment
            peaks[segment] = max(peaks[segment], int(values.max()))
        if max(peaks.values()) == 1 < self.full:
            self.notes.add(f"FRACTIONAL with only the values 0 and 1 of {self.full}, read as binary")
            return 1
        threshold = self.settings.fractional_threshold
        lowest = max(threshold * self.full - 1e-9, 1)
        for segment, peak in peaks.items():
            if 0 < peak < lowest:
                raise InputError(
                    f"cohort.fractional_threshold of {threshold} would empty segment {segment}, whose "
                    f"highest value is {peak} of {self.full}"
                )
        self.notes.add(f"FRACTIONAL, read at {threshold} and above")
        return lowest

    def _place(self, frame: Frame, pixels: np.ndarray) -> tuple[int, np.ndarray]:
        """The slice of a frame, and its pixels on the image's grid."""
        if frame.plane is None:
            raise InputError("it has no position, orientation or pixel spacing")
        grid = self.image.grid
        named = sorted({index for source in frame.sources for index in self.slices_of.get(source, [])})
        if frame.sources and not named:
            raise InputError(
                f"its source slice {frame.sources[0][0]} is missing from the series, or was left out of it"
            )
        try:
            placement = locate(frame.plane, grid, self.settings.tolerance_mm)
            placed = placement.apply(pixels, grid)
        except InputError as error:
            if len(named) != 1 or not self._lost_orientation(frame.plane, grid.plane(named[0])):
                raise
            if not self.settings.repair_orientation:
                raise InputError(
                    f"{error}. It matches its source slice in all but orientation: if that was lost when "
                    "the file was written, set cohort.repair_orientation"
                ) from error
            self.notes.add("lost orientation repaired: frames placed by their source slices")
            return named[0], pixels
        if named and placement.index not in named:
            raise InputError(
                f"its position is that of the slice at {grid.positions[placement.index]:.3f} mm, but it "
                f"names the source slice at {grid.positions[named[0]]:.3f} mm"
            )
        return placement.index, placed

    def _lost_orientation(self, frame: Plane, source: Plane) -> bool:
        """Whether the frame has the default orientation, and would be its source slice with that slice's."""
        if not np.allclose(frame.row_direction + frame.column_direction, (1, 0, 0, 0, 1, 0), atol=1e-4):
            return False
        turned = replace(frame, row_direction=source.row_direction, column_direction=source.column_direction)
        error = np.linalg.norm(turned.points(turned.corners) - source.points(source.corners), axis=1).max()
        same_size = (frame.rows, frame.columns) == (source.rows, source.columns)
        return same_size and bool(error <= self.settings.tolerance_mm)


def _outlines(dataset: Dataset, name: str) -> dict[int | None, Outline]:
    outlines: dict[int | None, Outline] = {}
    for item in dataset.SegmentSequence:
        number = int(item.SegmentNumber)
        if number in outlines:
            raise InputError(f"it describes segment {number} twice")
        label = text(item, "SegmentLabel") or f"Segment {number}"
        names = [label, text(item, "TrackingID")]
        if len(dataset.SegmentSequence) == 1:
            names.append(text(dataset, "SeriesDescription"))
        match = re.search(r"\bnodule (\d+)\b", " | ".join(names), re.IGNORECASE)
        outlines[number] = Outline(name, number, label, f"Nodule {match[1]}" if match else names[1])
    return outlines


def _background(dataset: Dataset) -> set[int]:
    """The values of a LABELMAP that are no segment."""
    codes = {
        int(item.SegmentNumber): [
            code.CodeValue for code in item.get("SegmentedPropertyTypeCodeSequence", [])
        ]
        for item in dataset.SegmentSequence
    }
    background = {number for number, values in codes.items() if _BACKGROUND_CODE in values}
    if dataset.get("PixelPaddingValue") is not None:
        background.add(int(dataset.PixelPaddingValue))
    if not background or 0 not in codes:
        background.add(0)
    return background
