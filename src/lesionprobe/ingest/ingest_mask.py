"""From the manifest of a series' mask files to its mask store."""

import json
from pathlib import Path

from lesionprobe.base.errors import InputError
from lesionprobe.files.listing import check_unchanged
from lesionprobe.files.storage import Store
from lesionprobe.imaging import images, masks
from lesionprobe.imaging.masks import MaskSettings, Outline, write_mask
from lesionprobe.imaging.refusals import write_refusal
from lesionprobe.ingest.manifests import MaskManifest


def ingest_mask(
    manifest_path: str | Path, image_path: str | Path, output: str | Path, settings: MaskSettings
) -> None:
    """Write the store. If any file is refused, it holds only the reasons, by file, in `problems`."""
    store = Store(image_path, images.KIND)
    if store.attrs["status"] != "ok":
        return write_refusal(output, masks.KIND, store.attrs["reason"], problems={})
    image = images.Image(store)
    manifest: MaskManifest = json.loads(Path(manifest_path).read_bytes())
    if manifest["reader"] == "dicom":
        from lesionprobe.ingest.dicom.dicom_seg import read_seg as read
    else:
        from lesionprobe.ingest.volumes.volume_mask import read_label_map as read
    folder = Path(manifest["folder"])
    check_unchanged(folder, [seg["file"] for seg in manifest["segs"]])
    outlines: list[Outline] = []
    notes, problems = {}, {}
    for seg in manifest["segs"]:
        name = seg["file"][0]
        try:
            own, notes[name] = read(folder, seg, image, settings)
            outlines += own
        except InputError as error:
            problems[name] = f"{name}: {error}"
    if problems:
        return write_refusal(output, masks.KIND, "; ".join(problems.values()), problems=problems)
    # A label map lists only what it holds, so it is an answer even when empty. A SEG describes its segments.
    labelled = any(seg.get("role") == "lesion" for seg in manifest["segs"])
    write_mask(
        output, image, outlines, settings, labelled, {name: note for name, note in notes.items() if note}
    )
