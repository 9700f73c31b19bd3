"""Lay a picture of a mask, or one for each slice, on its image."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from lesionprobe.base.errors import InputError
from lesionprobe.imaging.images import Image
from lesionprobe.imaging.masks import ORGAN_MASK, MaskSettings, Outline
from lesionprobe.imaging.view import View
from lesionprobe.ingest.manifests import MaskFile
from lesionprobe.ingest.pictures.mask_meaning import MaskPages, Segments
from lesionprobe.ingest.pictures.picture_pages import Page, check_not_planes, read_pages, turned, unturned


def read_picture_mask(
    folder: Path, entry: MaskFile, image: Image, settings: MaskSettings
) -> tuple[list[Outline], str]:
    """The segments of a mask, and a note of what was done to it. A plain mask has one, labelled `1`.

    Raises InputError if its place or its meaning is in doubt. The message names no file but that of a slice.
    """
    name, organ = entry["file"][0], entry.get("role") == "organ"
    count, pictured = image.grid.shape[0], bool(image.source.get("picture"))
    is_cine = image.source.get("placed") is False and image.source["frames"] == list(range(count))
    if count > 1 and not (pictured or is_cine):
        raise InputError(
            f"a picture does not say how it lies in a volume of {count} slices. Save the mask as NIfTI or "
            "NRRD, with the image's header"
        )
    turns = image.source.get("turns", [1] * count)
    pages, notes = {}, []
    for index, prefix, page in _pages(folder, entry, count):
        if (
            "frame" in image.source
            and not pictured
            and image.grid.shape[1:] == page.colours.shape[1::-1] != page.colours.shape[:2]
        ):
            page = _transposed(page, settings)
        try:
            pages[index], note = _fit(page, image.grid.shape[1:], turns[index])
        except InputError as error:
            raise InputError(f"{prefix}{error}") from error
        notes += [note, *page.notes]
    if len(pages) < count:
        notes.append(f"{count - len(pages)} of {count} slices have no mask file, and are taken as empty")
    if not pages:
        return [], "; ".join(notes)
    indices = list(pages)
    read = MaskPages(list(pages.values()), settings, organ, numbered="dataset" in entry)
    segments = read.segments(lambda at: image.read(indices[at]))
    if not pictured and segments.labels:
        check_upright(image)
        notes.append("laid on the image's stored rows and columns")
    note = "; ".join(filter(None, dict.fromkeys(notes + segments.notes)))
    return list(_outlines(name, segments, indices, organ)), note


def _pages(folder: Path, entry: MaskFile, count: int) -> Iterator[tuple[int, str, Page]]:
    """The slice of each page, what a message about it begins with, and the page."""
    if "slices" not in entry:
        pages = entry.get("pages") or read_pages(folder / entry["file"][0])
        check_not_planes(pages[0], "")
        if len(pages) != count:
            raise InputError(f"its number of pages, {len(pages)}, is not the image's of slices, {count}")
        yield from ((index, "", page) for index, page in enumerate(pages))
        return
    if len(entry["slices"]) != count:
        raise InputError(f"its number of slices, {len(entry['slices'])}, is not the image's, {count}")
    for index, file in enumerate(entry["slices"]):
        if file is None:
            continue
        prefix = "" if file[0] == entry["file"][0] else f"its slice {file[0]}: "
        try:
            page, *more = read_pages(folder / file[0])
        except InputError as error:
            raise InputError(f"{prefix}{error}") from error
        if more:
            raise InputError(f"{prefix}it has {len(more) + 1} pages, but is given as one slice")
        yield index, prefix, page


def _transposed(page: Page, settings: MaskSettings) -> Page:
    """As a picture that was saved from nibabel's array. A user must say that it is not turned."""
    if not settings.repair_orientation:
        raise InputError(
            f"its size {page.colours.shape[1::-1]} is not the image's, but fits it sideways. "
            "If its rows run along the file's first axis, set cohort.repair_orientation"
        )
    colours = page.colours.swapaxes(0, 1)
    alpha, indices = (None if part is None else part.T for part in (page.alpha, page.indices))
    notes = (*page.notes, "its rows are laid along the file's first axis")
    return replace(page, colours=colours, alpha=alpha, indices=indices, notes=notes)


def _fit(page: Page, shape: tuple[int, ...], turn: int) -> tuple[Page, str]:
    """The page on an image that was displayed with the EXIF orientation `turn`.

    Some drawing tools obey that tag and others ignore it, so where the tags differ only the size can tell.
    """
    size = page.colours.shape[:2]
    if page.turn == turn and size == shape:
        return page, f"turned as its EXIF orientation {turn} says" * (turn != 1)

    def moved(values: np.ndarray) -> np.ndarray:
        return turned(unturned(values, page.turn), turn if turn != page.turn else 1)

    alpha, indices = (None if part is None else moved(part) for part in (page.alpha, page.indices))
    other = replace(page, colours=moved(page.colours), alpha=alpha, indices=indices)
    tags = f"its EXIF orientation is {page.turn} and the image's {turn}"
    if other.colours.shape[:2] != shape:
        if size != shape:
            raise InputError(f"its size {size[::-1]} is not the image's, {shape[::-1]}")
        return page, f"{tags}; by its size it fits the image as displayed"
    if size != shape:
        return other, f"{tags}; it is turned to fit the image's size"
    if all(part is None or np.array_equal(part, moved(part)) for part in (page.colours, page.alpha)):
        return page, ""
    raise InputError(
        f"{tags}, and it fits both turned and unturned. Give both files the same orientation tag, or none"
    )


def check_upright(image: Image) -> None:
    """A DICOM frame is shown as stored. Tools differ in how they show the slice of a volume file."""
    probe = np.arange(4).reshape(2, 2)
    if "frames" not in image.source and not np.array_equal(View.of(image.grid).upright(probe), probe):
        raise InputError(
            "its image is stored mirrored or turned, and a picture does not say whether it was drawn as "
            "stored or as displayed. Save the mask with the image's format and header"
        )


def _outlines(name: str, segments: Segments, indices: list[int], organ: bool) -> Iterator[Outline]:
    labels = {1: ORGAN_MASK} if organ and segments.labels else segments.labels
    for value, label in labels.items():
        outline = Outline(name, int(label) if label.isdecimal() else value, label)
        inside = segments.values != 0 if organ else segments.values == value
        for at in np.flatnonzero(inside.any(axis=(1, 2))).tolist():
            outline.add(indices[at], inside[at])
        yield outline
