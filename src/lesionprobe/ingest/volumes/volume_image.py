"""Decode a volume file."""

from pathlib import Path

import numpy as np

from lesionprobe.base.errors import InputError
from lesionprobe.imaging.images import COLOUR, Decoded, SeriesInfo
from lesionprobe.ingest.channel_choice import joined
from lesionprobe.ingest.manifests import VolumeManifest
from lesionprobe.ingest.volumes.stored_volume import Place, StoredVolume
from lesionprobe.ingest.volumes.volume_files import channel_numbers, image_of, modality_by_values, opened
from lesionprobe.ingest.volumes.volume_frame import VolumeFrame
from lesionprobe.ingest.volumes.volume_names import companions


def decode_volume(manifest: VolumeManifest) -> Decoded:
    """Raises InputError, with the file's name, if the image cannot be used."""
    folder, names = Path(manifest["folder"]), [file[0] for file in manifest["files"]]
    try:
        with opened(folder / names[0]) as file:
            if {folder / name for name in names[1:]} - set(companions(folder / names[0])):
                raise InputError(
                    f"it is one of {len(names)} files of a series, and only pictures are stacked"
                )
            return _decoded(file, manifest, names)
    except InputError as error:
        raise InputError(f"{names[0]}: {error}") from error


def _decoded(file: StoredVolume, manifest: VolumeManifest, names: list[str]) -> Decoded:
    channel, modality, parts = manifest.get("channel"), manifest["modality"], {}
    for number in channel_numbers(file, channel):
        volume = image_of(file, number)
        (grid, values), notes = volume.sliced(), list(volume.notes)
        if (window := manifest.get("window")) and values.dtype == np.uint8:
            values, modality = np.interp(values, (0, 255), window).astype(np.float32), "CT"
            notes.append(f"its grey levels are read as {window[0]:g} to {window[1]:g} HU")
        if modality == "auto":
            modality, note = modality_by_values(values)
            notes.append(note)
        laid = Place("grid", volume.origin, volume.steps)
        frame = VolumeFrame(file.shape, file.places, laid, file.unoriented, number, file.channels, file.nifti)
        source = {"folder": manifest["folder"], "files": names, "picture": False, "frame": frame.to_json()}
        if not file.sized:
            source["sized"] = False
            notes.append("its header gives no size of a voxel, so its sizes are in pixels")
        series = manifest.get("name") or names[0]
        info = SeriesInfo(
            manifest["patient"], series, modality, [""] * len(values), source=source, notes=notes
        )
        parts[COLOUR[number] if channel == list(COLOUR) else str(number)] = Decoded(
            grid, info, values.__iter__
        )
    return joined(parts)
