"""What a scan of the cohort writes: an index, two manifests for each series, and a list of the work."""

import hashlib
import json
from pathlib import Path
from typing import Any, Literal, NotRequired, TypedDict

from lesionprobe.files.listing import File, write_if_changed
from lesionprobe.files.paths import MANIFESTS

# Ends the refusal of a structure set whose lesions the config must name. The summary stops the run at it.
CHOOSE = "Choose the lesions among them with cohort.lesion_segments"


class ListedRow(TypedDict, total=False):
    """A row of `series.tsv` for something without stores: a mask file, or what was skipped or refused."""

    patient: str
    series_uid: str
    modality: str
    status: str
    reason: str
    file: str


class IndexEntry(TypedDict):
    """A series that gets stores.

    Attributes:
        series: its id, which names its manifests and its folder of stores.
        doubt: a mask that was not paired with this series but may outline it, or "".
        split: `bank`, `evaluation` or "", from a sheet.
        attributes: what a sheet, a pattern or `cohort.attributes` says of it, by name.
    """

    patient: str
    series: str
    series_uid: str
    modality: str
    file: str
    notes: list[str]
    doubt: str
    segs: list[ListedRow]
    split: NotRequired[str]
    attributes: NotRequired[dict[str, str]]


class CohortIndex(TypedDict):
    """`cohort.json`. `blocking` names the damaged files that may be the SEG of any series."""

    folder: str
    series: list[IndexEntry]
    rows: list[ListedRow]
    blocking: list[str]


class DicomManifest(TypedDict):
    """A DICOM series. With a `problem` it is refused, and has none of the optional keys.

    Attributes:
        series: the fields of a `SeriesInfo`.
        grid: the fields of a `Grid`.
        rescale: the slope and the intercept of each slice.
    """

    reader: Literal["dicom"]
    folder: str
    problem: str
    files: list[File]
    series: NotRequired[dict[str, Any]]
    grid: NotRequired[dict[str, Any]]
    rescale: NotRequired[list[tuple[float, float]]]


class VolumeManifest(TypedDict):
    """A volume file or a picture. Several `files` are the slices of one volume, in order.

    Attributes:
        name: the series' name in tables, if that is not its first file.
        modality: may be `auto`.
        channel: `grey`, `red`, `green`, `blue` or a number from 0. Absent if none was chosen.
        pixel_mm: of a picture, which has no size of its own.
        problem: why the series is refused unread.
    """

    reader: Literal["volume"]
    folder: str
    patient: str
    modality: str
    files: list[File]
    name: NotRequired[str]
    channel: NotRequired[str | int]
    pixel_mm: NotRequired[float]
    problem: NotRequired[str]


class MaskFile(TypedDict):
    """A SEG has a `problem`, which is "" if it can be read. A label map has the `role` lesion or organ.

    Attributes:
        reader: who drew it. The files of one reader count once where they overlap. Absent, each is its own.
        slices: for an image of several files, the mask file of each slice. `file` is the first of them.
        companions: the `.raw` or `.img` of a header, so that a change to it is noticed.
    """

    file: File
    problem: NotRequired[str]
    role: NotRequired[str]
    reader: NotRequired[str]
    slices: NotRequired[list[File | None]]
    companions: NotRequired[list[File]]


class MaskManifest(TypedDict):
    """The mask files of one series."""

    reader: Literal["dicom", "volume"]
    folder: str
    segs: list[MaskFile]


class SeriesWork(TypedDict):
    """Digests of a series' two manifests, and the MB of all its image files and of the largest one."""

    image: str
    mask: str
    megabytes: float
    largest_mb: float


ImageManifest = DicomManifest | VolumeManifest


def manifest_path(index_path: str | Path, series: str, kind: str) -> Path:
    """The `image` or `mask` manifest of a series, beside the index."""
    return Path(index_path).with_name(f"{series}.{kind}.json")


def manifest_of(sibling: str | Path, series: str, kind: str) -> Path:
    """The same in a run's results, found from a file in any of their folders as `SeriesStores` does."""
    return manifest_path(Path(sibling).parents[1] / Path(MANIFESTS).name / "cohort.json", series, kind)


def write_manifests(index_path: str | Path, series: str, image: ImageManifest, mask: MaskManifest) -> None:
    for kind, manifest in (("image", image), ("mask", mask)):
        write_if_changed(manifest_path(index_path, series, kind), json.dumps(manifest))


def write_index(index: CohortIndex, path: str | Path) -> None:
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(json.dumps(index, indent=1), encoding="utf-8")


def read_index(path: str | Path) -> CohortIndex:
    return json.loads(Path(path).read_bytes())


def write_work(index_path: str | Path, output: str | Path) -> None:
    """Write a `SeriesWork` for each id. The workflow plans its batches from it, and opens no manifest."""
    work = {}
    for series in (entry["series"] for entry in read_index(index_path)["series"]):
        image, mask = (manifest_path(index_path, series, kind).read_bytes() for kind in ("image", "mask"))
        sizes = [max(size, 0) / 1e6 for _, size, _ in json.loads(image)["files"]]
        work[series] = SeriesWork(
            image=hashlib.sha256(image).hexdigest()[:16],
            mask=hashlib.sha256(mask).hexdigest()[:16],
            megabytes=sum(sizes),
            largest_mb=max(sizes, default=0),
        )
    Path(output).write_text(json.dumps(work), encoding="utf-8")
