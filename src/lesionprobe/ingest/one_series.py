"""Read a single series outside the workflow, by the workflow's own readers."""

import json
from collections.abc import Sequence
from pathlib import Path

from lesionprobe.base.errors import InputError
from lesionprobe.files.listing import describe
from lesionprobe.files.storage import Store
from lesionprobe.imaging.images import KIND, Image, open_image
from lesionprobe.ingest.dicom.index_dicom import scan_cohort
from lesionprobe.ingest.ingest_image import ingest_image
from lesionprobe.ingest.manifests import VolumeManifest
from lesionprobe.ingest.volumes.volume_files import is_volume_file
from lesionprobe.ingest.volumes.volume_image import write_volume


def read_one_series(
    path: Path,
    scratch: Path,
    series_uid: str | None = None,
    *,
    modalities: Sequence[str] | None = ("CT",),
    channel: str | int | None = None,
) -> Image:
    """`path` is a folder of DICOM files, one such file, or a volume file. The store goes in `scratch`.

    Of DICOM series, only those of `modalities` count. With None, all do. `channel` is as in a config.
    """
    store = scratch / "image.zarr"
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    if path.is_file() and is_volume_file(path):
        files = [describe(path.parent, path.name)]
        manifest = VolumeManifest(
            reader="volume", folder=str(path.parent), patient=path.name, modality="auto", files=files
        )
        if channel is not None:
            manifest["channel"] = channel
        write_volume(manifest, store)
        return open_image(store)
    folder, only = (path, None) if path.is_dir() else (path.parent, [describe(path.parent, path.name)])
    scan_cohort(folder, scratch / "index.json", only=only)
    index = json.loads((scratch / "index.json").read_text(encoding="utf-8"))
    if index["blocking"]:
        raise InputError(f"{index['blocking'][0]}. It may be a slice of the series, so replace or remove it.")
    entries = [entry for entry in index["series"] if not modalities or entry["modality"] in modalities]
    kind = " or ".join(modalities or ["image"])
    chosen = [entry for entry in entries if series_uid in (None, entry["series_uid"])]
    if not entries:
        raise InputError(
            f"{path} holds no {kind} series. Give a folder of DICOM files, or a NIfTI or NRRD file."
        )
    if len(chosen) != 1:
        listing = "".join(f"\n  {entry['series_uid']} ({entry['file']})" for entry in entries)
        raise InputError(f"Choose one of the {kind} series in {path} with --series:{listing}")
    ingest_image(scratch / f"{chosen[0]['series']}.image.json", store)
    if reason := Store(store, KIND).attrs.get("reason"):
        raise InputError(f"{path}: {reason}")
    return open_image(store)
