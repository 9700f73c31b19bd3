"""What a scan of the cohort writes: an index, two manifests for each series, and a plan of batches."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NotRequired, TypedDict

from lesionprobe.base.hashing import json_digest
from lesionprobe.files.batches import plan_batches
from lesionprobe.files.listing import File, write_whole
from lesionprobe.ingest.channel_choice import Channel

if TYPE_CHECKING:
    from lesionprobe.ingest.pictures.picture_pages import Page

INDEX = "cohort.json"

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
    """`cohort.json`. `blocking` names the damaged files that may be the SEG of any series.

    Attributes:
        excluded: the files of each patient in `cohort.exclude`.
        stray_labels: each file of `labels/` that is of no one series, with the reason.
    """

    folder: str
    series: list[IndexEntry]
    rows: list[ListedRow]
    blocking: list[str]
    excluded: NotRequired[dict[str, list[str]]]
    stray_labels: NotRequired[list[str]]


class DicomManifest(TypedDict):
    """A DICOM series. With a `problem` it is refused, and has none of the optional keys.

    Attributes:
        series: the fields of a `SeriesInfo`.
        grid: the fields of a `Grid`.
        rescale: the slope and the intercept of each slice.
        colours: of a series that is stored in colour, those to read, or only "grey" for their blend.
        channels: as in `VolumeManifest`.
    """

    reader: Literal["dicom"]
    folder: str
    problem: str
    files: list[File]
    series: NotRequired[dict[str, Any]]
    grid: NotRequired[dict[str, Any]]
    rescale: NotRequired[list[tuple[float, float]]]
    colours: NotRequired[list[str]]
    channels: NotRequired[dict[str, "ImageManifest"]]


class VolumeManifest(TypedDict):
    """A volume file or a picture. Several `files` are the slices of one volume, in order.

    Attributes:
        name: the series' name in tables, if that is not its first file.
        modality: may be `auto`.
        channel: as in the config's `cohort`, for the channels within a file.
        channels: by name, the manifests of an image with a file for each channel. The first is this one's.
        pixel_mm: of a picture, which has no size of its own.
        window: of a picture of a CT, the HU that its black and its white stand for.
        pages: of an array, which stand in for its one file.
        problem: why the series is refused unread.
    """

    reader: Literal["volume"]
    folder: str
    patient: str
    modality: str
    files: list[File]
    name: NotRequired[str]
    channel: NotRequired[Channel]
    channels: NotRequired[dict[str, "ImageManifest"]]
    pixel_mm: NotRequired[float]
    window: NotRequired[list[float]]
    pages: NotRequired[list["Page"]]
    problem: NotRequired[str]


class MaskFile(TypedDict):
    """A SEG has a `problem`, which is "" if it can be read. A label map has the `role` lesion or organ.

    Attributes:
        reader: who drew it. The files of one reader count once where they overlap. Absent, each is its own.
        slices: for an image of several files, the mask file of each slice. `file` is the first of them.
        companions: the `.raw` or `.img` of a header, so that a change to it is noticed.
        dataset: nnU-Net's `dataset.json`, which names its labels.
        pages: of an array, which stand in for the file.
        review: how a label was made on the review page, as its record says.
    """

    file: File
    problem: NotRequired[str]
    role: NotRequired[str]
    reader: NotRequired[str]
    slices: NotRequired[list[File | None]]
    companions: NotRequired[list[File]]
    dataset: NotRequired[File]
    review: NotRequired[str]
    pages: NotRequired[list["Page"]]


class MaskManifest(TypedDict):
    """The mask files of one series. `label` has its one file of `labels/`, which replaces their lesions."""

    reader: Literal["dicom", "volume"]
    folder: str
    segs: list[MaskFile]
    label: NotRequired["MaskManifest"]


class Batch(TypedDict):
    """`images` and `masks` are digests of its series' manifests, and `largest_mb` is of an image file."""

    series: list[str]
    images: str
    masks: str
    largest_mb: float


ImageManifest = DicomManifest | VolumeManifest


def image_files(manifest: ImageManifest) -> list[File]:
    """Those of all its channels."""
    return [file for part in manifest.get("channels", {"": manifest}).values() for file in part["files"]]


def manifest_path(index_path: str | Path, series: str, kind: str) -> Path:
    """The `image` or `mask` manifest of a series, beside the index."""
    return Path(index_path).with_name(f"{series}.{kind}.json")


def write_manifests(index_path: str | Path, series: str, image: ImageManifest, mask: MaskManifest) -> None:
    Path(index_path).parent.mkdir(parents=True, exist_ok=True)
    for kind, manifest in (("image", image), ("mask", mask)):
        write_whole(manifest_path(index_path, series, kind), json.dumps(manifest))


def write_index(index: CohortIndex, path: str | Path) -> None:
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(json.dumps(index, indent=1), encoding="utf-8")


def read_index(path: str | Path) -> CohortIndex:
    return json.loads(Path(path).read_bytes())


def plan_cohort(index_path: str | Path) -> dict[str, Batch]:
    """The workflow plans its jobs from this, and redoes a batch when one of its digests changes."""
    entries = {entry["series"]: entry for entry in read_index(index_path)["series"]}
    images, masks = (
        {series: json.loads(manifest_path(index_path, series, kind).read_bytes()) for series in entries}
        for kind in ("image", "mask")
    )
    sizes = {series: [max(file[1], 0) / 1e6 for file in image_files(images[series])] for series in entries}
    return {
        name: Batch(
            series=ids,
            images=json_digest([[identity(entries[series]), images[series]] for series in ids]),
            masks=json_digest([masks[series] for series in ids]),
            largest_mb=max((size for series in ids for size in sizes[series]), default=0),
        )
        for name, ids in plan_batches({series: sum(sizes[series]) for series in entries}).items()
    }


def identity(entry: IndexEntry) -> dict[str, str]:
    return {"patient": entry["patient"], "series": entry["series"], "series_uid": entry["series_uid"]}
