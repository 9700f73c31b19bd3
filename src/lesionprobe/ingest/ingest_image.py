"""From the manifest of an image to its store."""

import json
from pathlib import Path

from lesionprobe.base.errors import InputError
from lesionprobe.files.listing import check_unchanged
from lesionprobe.imaging.images import KIND
from lesionprobe.imaging.refusals import write_refusal
from lesionprobe.ingest.manifests import ImageManifest


def ingest_image(manifest_path: str | Path, output: str | Path) -> None:
    """Write the store, which for a series that cannot be read holds only the reason."""
    manifest: ImageManifest = json.loads(Path(manifest_path).read_bytes())
    check_unchanged(Path(manifest["folder"]), manifest["files"])
    try:
        # Each reader's library takes a second to load, and a cohort needs only one of them.
        if manifest["reader"] == "dicom":
            from lesionprobe.ingest.dicom.dicom_image import write_series

            write_series(manifest, output)
        else:
            from lesionprobe.ingest.volumes.volume_image import write_volume

            write_volume(manifest, output)
    except InputError as error:
        write_refusal(output, KIND, str(error))
