"""Read a NIfTI, NRRD or PNG image into an image store."""

from pathlib import Path

from lesionprobe.base.errors import InputError
from lesionprobe.imaging.images import SeriesInfo, write_image
from lesionprobe.ingest.manifests import VolumeManifest
from lesionprobe.ingest.volumes.volume_files import read_volume

_AIR_HU = -800


def write_volume(manifest: VolumeManifest, output: str | Path) -> None:
    """Raises InputError if the image cannot be used."""
    name, modality, notes = manifest["files"][0][0], manifest["modality"], []
    try:
        volume = read_volume(Path(manifest["folder"], name))
        grid, values = volume.sliced()
        if modality == "auto":
            modality = "CT" if (values[len(values) // 2] < _AIR_HU).mean() > 0.005 else "OT"
            notes.append(f"taken as {'CT' if modality == 'CT' else 'not CT'} by its values")
        source = {"folder": manifest["folder"], "files": [name], "picture": volume.picture}
        info = SeriesInfo(manifest["patient"], name, modality, [""] * len(values), source=source, notes=notes)
        write_image(output, grid, info, lambda: values)
    except InputError as error:
        raise InputError(f"{name}: {error}") from error
