"""From the images and masks that a sheet or patterns name to the manifests that a folder's scan writes."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from lesionprobe.base.errors import InputError
from lesionprobe.base.jobs import progress
from lesionprobe.files.listing import File, describe, list_files, series_key
from lesionprobe.files.patient_ids import check_exclude, check_spelling
from lesionprobe.ingest.annotations.nnunet import dataset_of
from lesionprobe.ingest.channel_choice import Channel
from lesionprobe.ingest.finding.attributes import (
    AttributeSettings,
    find_attributes,
    join_attributes,
    pixel_size_mm,
)
from lesionprobe.ingest.manifests import (
    CohortIndex,
    ImageManifest,
    IndexEntry,
    ListedRow,
    MaskFile,
    MaskManifest,
    VolumeManifest,
    write_index,
    write_manifests,
)
from lesionprobe.ingest.pictures.picture_files import ENDINGS as PICTURE_ENDINGS
from lesionprobe.ingest.volumes.volume_names import companions, is_volume


@dataclass
class Entry:
    """One image with its masks. Paths are relative to the sheet, or to the folder of the patterns.

    Attributes:
        attributes: what else is known of it, by name. Entries that differ only in these are equal.
        readers: who drew each mask, by its path. A mask that is not listed is a reader of its own.
        slices: the files of a stacked volume, in order, under the name of the image or of a mask. A mask
            has None for a slice without a file.
        channels: by name, the entry of each file that is a channel of it. The first has this one's image.
        problem: why the series is refused unread.
        doubt: a mask that was paired with no image, but may belong to this one.
        notes: what was done beyond plain reading.
    """

    patient: str
    image: str
    split: str
    masks: list[str] = field(default_factory=list)
    organs: list[str] = field(default_factory=list)
    modality: str = ""
    pixel_mm: float | None = None
    attributes: dict[str, str] = field(default_factory=dict, compare=False)
    readers: dict[str, str] = field(default_factory=dict)
    slices: dict[str, list[str | None]] = field(default_factory=dict)
    channels: dict[str, "Entry"] = field(default_factory=dict)
    problem: str = ""
    doubt: str = ""
    notes: list[str] = field(default_factory=list)


def write_entries(
    entries: Sequence[Entry],
    folder: str | Path,
    output: str | Path,
    *,
    origin: str | Path,
    modality: str = "auto",
    exclude: Mapping[str, str] | None = None,
    channel: Channel = None,
    tolerance_mm: float = 0.1,
    attributes: AttributeSettings | None = None,
    picture_window: Sequence[float] | None = None,
    rows: Iterable[ListedRow] = (),
) -> None:
    """Write the index to `output`, and beside it the two manifests of each entry.

    The entries' paths start from `folder`, and messages call the cohort `origin`. `rows` are further rows of
    the series table, such as files that matched nothing. The other settings are those of `cohort`.

    Example:
        >>> entry = Entry("007", "007.png", "", ["007_mask.png"])
        >>> write_entries([entry], "study", "manifests/cohort.json", origin="study")  # doctest: +SKIP
    """
    folder, exclude = Path(folder), exclude or {}
    check_spelling((entry.image, entry.patient) for entry in entries)
    index = CohortIndex(folder=str(origin), series=[], rows=list(rows), blocking=[])
    for patient in check_exclude(exclude, (entry.patient for entry in entries)):
        reason = "cohort.exclude names this patient, who is not in the cohort"
        index["rows"].append(ListedRow(patient=patient, status="skipped", reason=reason))
    for entry in entries:
        if entry.patient in exclude:
            files = (entry_files(entry, folder, name) for name in (entry.image, *entry.masks))
            paths = index.setdefault("excluded", {}).setdefault(entry.patient, [])
            paths += [file.path for own in files for file in own]
            name, reason = entry.image, f"{entry.image}: cohort.exclude: {exclude[entry.patient]}"
            index["rows"].append(
                ListedRow(patient=entry.patient, series_uid=name, file=name, status="skipped", reason=reason)
            )
    kept = [entry for entry in entries if entry.patient not in exclude]
    for entry in progress(_with_attributes(kept, attributes, folder), "listing series"):
        key = series_key(entry.image)
        image = image_manifest(entry, folder, modality, channel, tolerance_mm, picture_window)
        masks = mask_manifest(entry, folder)
        write_manifests(output, key, image, masks)
        listed = IndexEntry(
            patient=entry.patient,
            series_uid=entry.image,
            file=entry.image,
            series=key,
            modality="",
            split=entry.split,
            notes=entry.notes,
            doubt=entry.doubt,
            segs=[
                ListedRow(patient=entry.patient, modality="SEG", status="ok", file=seg["file"].path)
                for seg in masks["segs"]
            ],
            attributes=entry.attributes,
        )
        index["series"].append(listed)
    write_index(index, output)


def entries_digest(entries: Sequence[Entry], folder: str | Path) -> str:
    """Changes when an entry changes, or a file that reading it needs."""
    files = [
        entry_files(entry, Path(folder), name)
        for entry in entries
        for name in (entry.image, *entry.masks, *entry.organs)
    ]
    datasets = {dataset_of(Path(folder), name) for entry in entries for name in entry.masks}
    files += [[describe(Path(folder), name)] for name in sorted(filter(None, datasets))]
    return hashlib.sha256(ascii((entries, files)).encode()).hexdigest()[:16]


def entry_files(entry: Entry, folder: Path, name: str) -> list[File]:
    """The files behind the entry's image or mask `name`: its slices, a folder's, or a header and its data."""
    if name in entry.slices:
        return [describe(folder, piece) for piece in entry.slices[name] if piece]
    path = folder / name
    if path.is_dir():
        return [file._replace(path=f"{name}/{file.path}") for file in list_files(path)]
    beside = [Path(name).parent / other.relative_to(path.parent) for other in companions(path)]
    return [describe(folder, name), *(describe(folder, other.as_posix()) for other in beside)]


def _with_attributes(entries: list[Entry], settings: AttributeSettings | None, folder: Path) -> list[Entry]:
    if not settings:
        return entries
    found = find_attributes(settings, folder, [(entry.patient, entry.image) for entry in entries])
    taken = {name for entry in entries for name in entry.attributes}
    return [
        replace(
            entry,
            attributes=join_attributes(entry.attributes, values, taken),
            notes=[*entry.notes, note] if note else entry.notes,
        )
        for entry, (values, note) in zip(entries, found, strict=True)
    ]


def image_manifest(
    entry: Entry,
    folder: Path,
    modality: str = "auto",
    channel: Channel = None,
    tolerance_mm: float = 0.1,
    window: Sequence[float] | None = None,
) -> ImageManifest:
    if entry.channels and not entry.problem:
        parts = {
            name: image_manifest(
                replace(part, attributes=entry.attributes), folder, modality, "grey", tolerance_mm, window
            )
            for name, part in entry.channels.items()
        }
        first = next(iter(parts.values())).copy()
        first["channels"] = parts
        return first
    if not entry.problem and entry.image not in entry.slices and _is_dicom(folder / entry.image):
        # pydicom takes a second to load, and the Snakefile imports this module.
        from lesionprobe.ingest.dicom.index_dicom import series_manifest

        return series_manifest(
            folder, entry.image, entry.patient, tolerance_mm, masks=entry.masks, channel=channel
        )
    files = entry_files(entry, folder, entry.image)
    manifest = VolumeManifest(
        reader="volume",
        folder=str(folder),
        patient=entry.patient,
        modality=entry.modality or modality,
        files=files,
    )
    if entry.image in entry.slices:
        manifest["name"] = entry.image
    if channel is not None:
        manifest["channel"] = channel
    problem = entry.problem
    if window:
        manifest["window"] = list(window)
    if files and files[0].path.lower().endswith(PICTURE_ENDINGS):
        try:
            if pixel_mm := entry.pixel_mm or pixel_size_mm(entry.attributes):
                manifest["pixel_mm"] = pixel_mm
        except InputError as error:
            problem = problem or f"{entry.image}: {error}"
    if problem:
        manifest["problem"] = problem
    return manifest


def _is_dicom(path: Path) -> bool:
    """DICOM files often have no ending, or a UID's last number for one."""
    if path.is_dir():
        return True
    if is_volume(path) or path.suffix.lower() in PICTURE_ENDINGS:
        return False
    try:
        with path.open("rb") as file:
            return path.suffix.lower() in (".dcm", ".dicom", ".ima") or file.read(132)[128:] == b"DICM"
    except OSError:
        return False  # Reading the image refuses it, with the cause.


def mask_manifest(entry: Entry, folder: Path) -> MaskManifest:
    roles = {"lesion": entry.masks, "organ": entry.organs}
    segs = [mask_file(entry, folder, mask, role) for role in roles for mask in roles[role]]
    return MaskManifest(reader="volume", folder=str(folder), segs=segs)


def mask_file(entry: Entry, folder: Path, name: str, role: str) -> MaskFile:
    if name in entry.slices:
        slices = [describe(folder, piece) if piece else None for piece in entry.slices[name]]
        mask = MaskFile(file=next(filter(None, slices)), role=role, slices=slices)
    else:
        mask = MaskFile(file=describe(folder, name), role=role)
        if not (folder / name).is_dir() and (others := entry_files(entry, folder, name)[1:]):
            mask["companions"] = others
    if role == "lesion" and (dataset := dataset_of(folder, name)):
        mask["dataset"] = describe(folder, dataset)
    if name in entry.readers:
        mask["reader"] = entry.readers[name]
    return mask
