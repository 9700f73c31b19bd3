"""Pair the outlines that a person has put into the study's folder `labels/` with their series."""

import json
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from lesionprobe.base.errors import InputError
from lesionprobe.files.listing import describe, is_hidden, list_files, series_key
from lesionprobe.ingest.annotations.documents import is_document
from lesionprobe.ingest.annotations.drawings import read_drawings
from lesionprobe.ingest.dicom.headers import read_header
from lesionprobe.ingest.finding.cohort_files import some_of
from lesionprobe.ingest.finding.drawn_files import OTHER_FORMATS
from lesionprobe.ingest.finding.earlier_results import outline_path
from lesionprobe.ingest.finding.label_records import SUFFIX, read_record
from lesionprobe.ingest.finding.lost_masks import LESION_WORDS, MASK_WORDS
from lesionprobe.ingest.manifests import (
    CohortIndex,
    ImageManifest,
    ListedRow,
    MaskFile,
    MaskManifest,
    image_files,
    manifest_path,
    read_index,
    write_index,
    write_manifests,
)
from lesionprobe.ingest.pictures import picture_files
from lesionprobe.ingest.volumes import volume_names

_UNREAD = (*OTHER_FORMATS, ".gif", ".webp", ".json", ".xml")
_KNOWN = (*picture_files.ENDINGS, *volume_names.ENDINGS, *_UNREAD, ".dcm", ".seg", ".ome")
_ENDINGS = re.compile(f"({'|'.join(map(re.escape, _KNOWN))})+$")
_ADDED = re.compile(rf"(^|[-_. ]+)(outline.*|{'|'.join(sorted(MASK_WORDS | LESION_WORDS))})$")
_CURE = "Give it the path that its outline has in results/outlines, or move it out of labels/"


class _Place(NamedTuple):
    """What a label may be of. `series` is "" for an excluded patient, and only a stack has a slice."""

    patient: str
    series: str
    slice_index: int | None = None

    @property
    def folders(self) -> list[str]:
        """Its label may lie in these too. The last is that of outlines whose names clash."""
        return [*_parts(self.patient), self.series, series_key(self.series)]


def add_labels(index_path: str | Path, labels: str | Path, exclude: Collection[str] = ()) -> None:
    """Put each file of the folder `labels` into the mask manifest of its series, in a written index.

    Every other file gets a row. Those that may be somebody's correction are also put into the index's
    `stray_labels`, at which the cohort's check stops. `exclude` are the excluded patients.

    Example:
        >>> add_labels("results/manifests/cohort.json", "labels")  # doctest: +SKIP
    """
    labels = Path(labels)
    if not labels.is_dir():
        return
    index = read_index(index_path)
    pairing = _Pairing(index, index_path, labels, exclude)
    for entry in index["series"]:
        series = entry["series"]
        entry["doubt"] = entry["doubt"] or pairing.doubts.get(series, "")
        if label := pairing.label(series):
            image, mask = pairing.cohort.manifests[series]
            mask["label"] = label
            write_manifests(index_path, series, image, mask)
            row = ListedRow(
                patient=entry["patient"], modality="SEG", status="ok", file=label["segs"][0]["file"].path
            )
            entry["segs"].append(row)
    index["stray_labels"] = [f"{path}: {why}" for path, why in pairing.strays.items()]
    for path, reason in zip(pairing.strays, index["stray_labels"], strict=True):
        index["rows"].append(ListedRow(modality="SEG", status="refused", reason=reason, file=path))
    for why, paths in pairing.skipped.items():
        index["rows"].append(ListedRow(status="skipped", reason=f"{some_of(paths)}: {why}", file=paths[0]))
    write_index(index, index_path)


def label_manifest(
    root: Path, paths: Sequence[str | None], stacked: bool, companions: Sequence[str] = ()
) -> MaskManifest:
    """Of a label with one of the `paths` from `root` or, if `stacked`, with one or None for each slice."""
    files = [describe(root, path) if path else None for path in paths]
    label = MaskFile(file=next(filter(None, files)), role="lesion")
    if stacked:
        label["slices"] = files
    else:
        label["companions"] = [describe(root, path) for path in companions]
    if record := read_record([root / path for path in paths if path]):
        label["review"] = record["made"]
    return MaskManifest(reader="volume", folder=str(root), segs=[label])


class SeriesNames:
    """Finds series by the names of their files, and by their UIDs.

    Attributes:
        files: the real path of every file that the config has named as an image or a mask.
        stacks: the number of slices of each series that has a picture for each.
    """

    def __init__(self, index: CohortIndex, index_path: str | Path) -> None:
        self.manifests: dict[str, tuple[ImageManifest, MaskManifest]] = {}
        self.stacks: dict[str, int] = {}
        self.files: set[str] = set()
        self.uids: dict[str, set[_Place]] = defaultdict(set)
        # By an image's name, a mask's, and an id. Then by each folder that a label of it may lie in, or "".
        self._names: list[dict[tuple[str, str], list[tuple[_Place, tuple[str, ...]]]]] = [
            defaultdict(list) for _ in range(3)
        ]
        for entry in index["series"]:
            self._add_series(_Place(entry["patient"], entry["series"]), entry["series_uid"], index_path)
        for patient, paths in index.get("excluded", {}).items():
            for path in paths:
                self._add(0, path, _Place(patient, ""))
            self._add(2, patient, _Place(patient, ""))

    def named(self, path: str) -> set[_Place]:
        """By the closest reading of its name. Folders may be left out, but none may contradict."""
        *folders, name = _parts(path)
        if folders[:1] == ["outlines"]:  # The whole folder was copied, unless the cohort has one so named.
            return self._named(folders, name) or self._named(folders[1:], name)
        return self._named(folders, name)

    def label_path(self, series: str, path: str) -> str:
        """Where in `labels/` an outline of that `path` is taken for this series', and for no other's."""
        return path if {place.series for place in self.named(path)} == {series} else f"{series}/{path}"

    def _named(self, folders: list[str], name: str) -> set[_Place]:
        for names in self._names:
            for above, stem in _readings(folders, name):
                fits = [
                    (place, own)
                    for place, own in names.get((above[-1] if above else "", stem), [])
                    if set(above) <= {*own, *place.folders}
                ]
                if fits:
                    return {place for place, own in fits if list(own) == above} or {one for one, _ in fits}
        return set()

    def _add_series(self, place: _Place, name: str, index_path: str | Path) -> None:
        image, mask = (
            json.loads(manifest_path(index_path, place.series, kind).read_bytes())
            for kind in ("image", "mask")
        )
        self.manifests[place.series] = image, mask
        if image["reader"] == "volume" and len(image["files"]) > 1 and "name" in image:
            self.stacks[place.series] = len(image["files"])
        named = [(0, image["files"])]
        named += [(1, seg.get("slices", [seg["file"]])) for seg in mask["segs"] if seg.get("role") != "organ"]
        for rank, files in named:
            sliced = len(files) == self.stacks.get(place.series)
            for at, file in enumerate(files):
                if file:
                    self._add(rank, file[0], place._replace(slice_index=at if sliced else None))
        of_masks = (file for seg in mask["segs"] for file in (seg["file"], *seg.get("slices", [])))
        self.files |= {
            os.path.realpath(Path(image["folder"], file[0]))
            for file in (*image_files(image), *of_masks)
            if file
        }
        for other in (name, place.series, place.patient):
            self._add(2, other, place)
        if info := image.get("series"):
            for uid in (info["source"].get("series_uid", info["series_uid"]), *info["sop_instance_uids"]):
                self.uids[uid].add(place)

    def _add(self, rank: int, path: str, place: _Place) -> None:
        *folders, name = _parts(outline_path(PurePosixPath(path), ""))
        stem = _ENDINGS.sub("", name.removesuffix("_outline"))
        for folder in {"", *folders, *place.folders}:
            self._names[rank][folder, stem].append((place, tuple(folders)))


class _Pairing:
    """Paths start with the name of the labels' folder.

    Attributes:
        strays: why each file that should be a label is of no one series.
        skipped: the files that are no labels, under the reason.
        doubts: by series, a file that is not read but may outline it.
    """

    def __init__(
        self, index: CohortIndex, index_path: str | Path, labels: Path, exclude: Collection[str]
    ) -> None:
        self.cohort, self._root, self._exclude = SeriesNames(index, index_path), labels.parent, exclude
        self.strays: dict[str, str] = {}
        self.skipped: dict[str, list[str]] = defaultdict(list)
        self.doubts: dict[str, str] = {}
        self._paired: dict[str, dict[int | None, str]] = defaultdict(dict)
        paths = [f"{labels.name}/{file.path}" for file in list_files(labels) if not is_hidden(file.path)]
        paths = [path for path in paths if not path.endswith(SUFFIX)]
        used = {path for path in paths if os.path.realpath(self._root / path) in self.cohort.files}
        self._shared = any("outline" not in _parts(path)[-1] for path in used)
        used.update(other for path in paths for other in self._companions(path))
        # A tool's own file is harmless beside the label that was exported from it, so those come last.
        for path in sorted(set(paths) - used, key=lambda path: (path.lower().endswith(_UNREAD), path)):
            if why := self._pair(path):
                self.strays[path] = why

    def label(self, series: str) -> MaskManifest | None:
        paths = self._paired.get(series)
        if not paths:
            return None
        if None not in paths:
            return label_manifest(
                self._root, [paths.get(at) for at in range(self.cohort.stacks[series])], True
            )
        return label_manifest(self._root, [paths[None]], False, self._companions(paths[None]))

    def _pair(self, path: str) -> str:
        """Give the file to its series or skip it, or else say why the run must stop."""
        places, readable = self._places(path)
        if self._shared and "outline" not in _parts(path)[-1]:
            self.doubts |= {place.series: path for place in places}
            return self._skip(
                path, "the cohort has its own files in labels/, so a label's name needs _outline"
            )
        if places and not any(place.series for place in places):
            return self._skip(path, "of patients in cohort.exclude")
        if not readable:
            if path.lower().endswith(_UNREAD) and any(one.series not in self._paired for one in places):
                return (
                    "this format is not read. Save it as PNG, TIFF, NIfTI, NRRD or DICOM-SEG, or with LabelMe"
                )
            return self._skip(path, "not in a format of masks")
        if not places:
            return f"it fits no series of the cohort. {_CURE}"
        if len(places) > 1:
            fits = sorted(f"labels/{one.series}/ for {one.patient}" for one in places if one.series)
            return f"it fits several images. {_CURE}. It may also lie in its series' folder: {some_of(fits)}"
        ((_, series, index),) = places
        index, paired = (
            index if picture_files.is_picture(path) or is_document(path) else None,
            self._paired[series],
        )
        if other := next((paired[at] for at in paired if None in (at, index) or at == index), None):
            return f"{other} is a label of the same image. Keep one of them in labels/"
        paired[index] = path
        return ""

    def _places(self, path: str) -> tuple[set[_Place], bool]:
        """What it may be the label of, and whether it is of a kind that is read as a mask."""
        named = self.cohort.named(path.partition("/")[2])
        if picture_files.is_picture(path) or volume_names.is_volume(self._root / path):
            return named, True
        if is_document(path):  # It gives way to a mask that was exported from it.
            exported = any(self._is_exported(place) for place in named)
            return named, not exported and _is_drawing(self._root / path)
        header = read_header(self._root, describe(self._root, path))
        if header.kind != "seg":
            return named, header.kind == "unknown"  # A damaged file may have been one.
        for uids in (header.source_instances, header.source_series):
            if places := {place for uid in uids for place in self.cohort.uids.get(uid, ())}:
                return places & named or places, True
        return {_Place(header.patient, "")} if header.patient in self._exclude else named, True

    def _is_exported(self, place: _Place) -> bool:
        paired = self._paired.get(place.series, {})
        return any(
            not is_document(paired[at])
            for at in paired
            if None in (at, place.slice_index) or at == place.slice_index
        )

    def _companions(self, path: str) -> list[str]:
        """The `.raw` or `.img` of a header."""
        if path.lower().endswith((".img", ".img.gz")):
            return []
        return [one.relative_to(self._root).as_posix() for one in volume_names.companions(self._root / path)]

    def _skip(self, path: str, why: str) -> str:
        self.skipped[why].append(path)
        return ""


def _is_drawing(path: Path) -> bool:
    try:
        read_drawings(path)
    except InputError:
        return False
    return True


def _parts(path: str) -> list[str]:
    """Disks differ in whether they keep case, and in how they spell accents."""
    return unicodedata.normalize("NFC", path).casefold().split("/")


def _readings(folders: list[str], name: str) -> Iterator[tuple[list[str], str]]:
    """The folders and stem of the image that a label's name may give, from the closest reading on."""
    stem = _ENDINGS.sub("", name)
    yield folders, _ENDINGS.sub("", stem.removesuffix("_outline"))
    yield folders, stem
    if stem := _ADDED.sub("", stem):
        yield folders, _ENDINGS.sub("", stem)
    elif folders:  # as in P7/Segmentation.seg.nrrd
        yield folders[:-1], folders[-1]
