"""From the manifest of a series' mask files to its mask store."""

import json
from dataclasses import replace
from pathlib import Path

from lesionprobe.base.errors import InputError
from lesionprobe.files.listing import check_unchanged
from lesionprobe.files.storage import HeldStore, Store
from lesionprobe.imaging import images, masks
from lesionprobe.imaging.masks import MaskSettings, Outline, hold_mask
from lesionprobe.imaging.refusals import refusal
from lesionprobe.ingest.annotations.documents import is_document
from lesionprobe.ingest.annotations.nnunet import label_names
from lesionprobe.ingest.label_outlines import has_lesion, label_segments, replaced_segments
from lesionprobe.ingest.manifests import MaskFile, MaskManifest
from lesionprobe.ingest.pictures.picture_files import is_picture
from lesionprobe.ingest.volumes.volume_names import is_volume


def ingest_mask(
    manifest_path: str | Path,
    image_path: str | Path,
    output: str | Path,
    settings: MaskSettings,
    copy: str = "",
) -> None:
    """Write the store of `read_mask`. `copy` is as in `ingest_image`."""
    store = Store(image_path, images.KIND)
    if store.attrs["status"] != "ok":
        return refusal(masks.KIND, store.attrs["reason"], problems={}).save(output)
    manifest: MaskManifest = json.loads(Path(manifest_path).read_bytes())
    manifest["folder"] = copy or manifest["folder"]
    for part in filter(None, [None if copy else manifest, manifest.get("label")]):
        for seg in part["segs"]:
            files = [seg["file"], *seg.get("slices", []), *seg.get("companions", []), seg.get("dataset")]
            check_unchanged(Path(part["folder"]), filter(None, files))
    read_mask(manifest, images.Image(store), settings).save(output)


def read_mask(manifest: MaskManifest, image: images.Image, settings: MaskSettings) -> HeldStore:
    """If any file is refused, the store holds only the reasons, by file, in `problems`."""
    outlines: list[Outline] = []
    notes, problems = {}, {}
    for seg in manifest["segs"]:
        name = seg["file"][0]
        try:
            own, notes[name] = _read(manifest, seg, image, settings)
            outlines += own
        except InputError as error:
            problems[name] = f"{name}: {error}"
    # A label map lists only what it holds, so it is an answer even when empty. A SEG describes its segments.
    labelled = any(seg.get("role") == "lesion" and not _is_dicom(manifest, seg) for seg in manifest["segs"])
    if label := manifest.get("label"):
        name, known = (
            label["segs"][0]["file"][0],
            not problems and (labelled or has_lesion(outlines, settings)),
        )
        bare = {index for index, file in enumerate(label["segs"][0].get("slices", [])) if not file}
        for other in (seg["file"][0] for seg in manifest["segs"] if seg.get("role") != "organ"):
            unread = " and cannot be read" if problems.pop(other, "") else ""
            notes[other] = f"{other} gives way to {name}{' where that has a slice' * bool(bare)}{unread}"
        try:
            if bare and not known:
                raise InputError(
                    f"{len(bare)} slices have neither a label nor a usable mask, so their lesions are not "
                    "known. Put the outlines of all slices into labels/"
                )
            drawn, notes[name] = _read_label(label, image, settings)
            outlines = [
                *replaced_segments(outlines, settings, bare),
                *label_segments(drawn, outlines, settings),
            ]
            labelled = True
        except InputError as error:
            problems[name] = f"{name}: {error}"
    if problems:
        return refusal(masks.KIND, "; ".join(problems.values()), problems=problems)
    notes = {name: note for name, note in notes.items() if note}
    review = label["segs"][0].get("review", "") if label else ""
    return hold_mask(image, outlines, settings, labelled, notes, corrected=bool(label), review=review)


def _read_label(
    label: MaskManifest, image: images.Image, settings: MaskSettings
) -> tuple[list[Outline], str]:
    """Whole, unless only the config's names make sense of it, as of a structure set with organs."""
    try:
        outlines, note = _read(
            label,
            label["segs"][0],
            image,
            replace(settings, lesion_segments=(), organ_segments=(), mask_background=None),
        )
    except InputError:
        outlines, note = _read(label, label["segs"][0], image, settings)
        if not has_lesion(outlines, settings):
            raise
    # The slices without a file are not taken as empty here.
    return outlines, "; ".join(part for part in note.split("; ") if "have no mask file" not in part)


def _read(
    manifest: MaskManifest, seg: MaskFile, image: images.Image, settings: MaskSettings
) -> tuple[list[Outline], str]:
    """A label map is one reader's, while each segment of a SEG may be another's."""
    name = reader = seg["file"][0]
    if _is_dicom(manifest, seg):
        from lesionprobe.ingest.dicom.dicom_seg import read_dicom_mask as read

        reader = ""
    elif is_document(name):
        from lesionprobe.ingest.annotations.drawn_mask import read_drawn_mask as read
    elif "pages" in seg or is_picture(Path(name)):
        from lesionprobe.ingest.pictures.picture_mask import read_picture_mask as read
    else:
        from lesionprobe.ingest.volumes.volume_mask import read_label_map as read
    outlines, note = read(Path(manifest["folder"]), seg, image, settings)
    if "dataset" in seg:
        outlines = _named(outlines, label_names(Path(manifest["folder"], seg["dataset"][0])), settings)
    stated = bool(settings.lesion_segments) or "dataset" in seg or is_document(name) or not reader
    for outline in outlines:
        outline.reader, outline.is_stated = seg.get("reader") or outline.reader or reader, stated
    return outlines, note


def _named(outlines: list[Outline], names: dict[int, str], settings: MaskSettings) -> list[Outline]:
    """By the `names` of a `dataset.json`."""
    for outline in outlines:
        if not outline.label.isdecimal() or int(outline.label) not in names:
            listed = ", ".join(map(str, sorted(names)))
            raise InputError(f"it has the label {outline.label}, and dataset.json lists only {listed}")
    return [replace(one, label=settings.label_of(one.label, names[int(one.label)])) for one in outlines]


def _is_dicom(manifest: MaskManifest, seg: MaskFile) -> bool:
    """A sheet or a pattern can name a SEG or an RTSTRUCT too, and such files often have no ending."""
    path = Path(manifest["folder"], seg["file"][0])
    if manifest["reader"] == "dicom" or path.suffix.lower() == ".dcm":
        return True
    if "pages" in seg or is_picture(path) or is_volume(path) or is_document(path) or not path.is_file():
        return False
    from pydicom.misc import is_dicom

    return is_dicom(path)
