"""From a patient's manifest to a store of registered crops, or to the reason for their exclusion."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

from lesionprobe.base.errors import InputError
from lesionprobe.base.jobs import log
from lesionprobe.files.listing import File, check_unchanged
from lesionprobe.files.storage import put_array, write_store
from lesionprobe.forecast.data.crop import Crop, CropSettings
from lesionprobe.forecast.data.ispy2 import read_ser, read_tumour
from lesionprobe.forecast.data.registration import register, to_image
from lesionprobe.ingest.volumes.volume_files import Volume, place_voxels, read_volume

KIND = "visits"


def prepare_patient(
    manifest_path: str | Path, output: str | Path, settings: Mapping[str, Any], seed: int
) -> None:
    """Store `images` (3, n, n, n) from 0 to 1, `core` (n, n, n), `regions` and `context`.

    `settings` holds the config's `crop`, `registration`, `scaling` and `window`. An excluded patient's store
    has the `reason`, and the images if it came to them, so that a failed registration can be looked at.
    """
    manifest = json.loads(Path(manifest_path).read_text(encoding="utf-8"))
    for visit in manifest["visits"]:
        check_unchanged(Path(manifest["folder"]), [*visit["images"], *filter(None, [visit["mask"]])])
    with write_store(output, KIND) as store:
        found: dict[str, Any] = {
            "patient": manifest["patient"],
            "visits": [visit["name"] for visit in manifest["visits"]],
            "reason": "",
            "notes": {},
        }
        try:
            for name, values in _arrays(manifest, settings, seed, found["notes"]):
                put_array(store, name, values)
        except InputError as error:
            log.warning("excluded: %s", error)
            found["reason"] = str(error)
        store.attrs.update(found)


def _arrays(
    manifest: dict[str, Any], settings: Mapping[str, Any], seed: int, notes: dict[str, Any]
) -> Iterator[tuple[str, np.ndarray]]:
    visits, images, lesions = manifest["visits"], [], []
    for visit in visits:
        with _naming(visit["name"]):
            image, lesion = _read(manifest["reader"], Path(manifest["folder"]), visit)
            method = settings["scaling"].replace(
                "auto", "window" if manifest["reader"] == "ispy2" else "percentile"
            )
            low, high = settings["window"] if method == "window" else np.percentile(image.values, [0.5, 99.5])
            if not np.isfinite(image.values).all() or not high > low:
                raise InputError("its image is blank or holds values that are not finite")
            scaled = (image.values.astype(np.float32).clip(low, high) - low) / (high - low)
            images.append(to_image(replace(image, values=scaled)))
            lesions.append(lesion)
    with _naming(visits[0]["name"]):
        assert lesions[0] is not None
        crop = Crop(lesions[0], CropSettings(**settings["crop"]))
    registrations = []
    for visit, moving in zip(visits[1:], images[1:], strict=True):
        with _naming(visit["name"], "registration failed: "):
            registrations.append(register(images[0], moving, seed))
    transforms = [sitk.Transform(), *(found.transform for found in registrations)]
    crops = np.stack([crop.sample(*pair) for pair in zip(images, transforms, strict=True)])
    yield "images", crops.astype(np.float16)
    yield "core", crop.core(len(crops[0]))
    limits = settings["registration"]
    for role, found, lesion in zip(("second", "future"), registrations, lesions[1:], strict=True):
        notes |= {f"{role}_{name}": value for name, value in found._asdict().items() if name != "transform"}
        notes[f"{role}_coverage"] = (
            "no mask" if lesion is None else "inside" if crop.covers(lesion, found.transform) else "outside"
        )
    for role, visit, found in zip(("second", "future"), visits[1:], registrations, strict=True):
        with _naming(visit["name"]):
            if found.correlation < limits["min_correlation"] or found.angle_degrees > limits["max_degrees"]:
                raise InputError(
                    f"registration failed: correlation {found.correlation:.2f}, rotation "
                    f"{found.angle_degrees:.0f}°"
                )
            if notes[f"{role}_coverage"] == "outside":
                raise InputError(
                    "coverage check: its registered lesion leaves the cube around the first visit's"
                )
    yield "regions", crop.regions(images, transforms)
    _, second, future = (visit["day"] for visit in visits)
    yield "context", np.array([future - second, second, *manifest["covariates"]], np.float32)


def _read(reader: str, folder: Path, visit: dict[str, Any]) -> tuple[Volume, Volume | None]:
    if reader == "ispy2":
        image = read_ser(folder, [File(*file) for file in visit["images"]])
        lesion = read_tumour(folder, File(*visit["mask"]))
        places = (lesion.points() - image.origin) @ np.linalg.inv(image.steps)
        if ((places < -1) | (places > image.values.shape)).any():
            raise InputError("its tumour mask reaches outside its image")
        return image, lesion
    with _naming(visit["images"][0][0]):
        grid, values = _read_noted(folder / visit["images"][0][0]).sliced()
        if min(grid.shape) < 4:
            raise InputError("it is no volume")
        image = Volume(
            values, grid.origins[0], np.vstack([grid.origins[1] - grid.origins[0], grid.plane(0).steps])
        )
    if not visit["mask"]:
        return image, None
    with _naming(visit["mask"][0]):
        labels = place_voxels(_read_noted(folder / visit["mask"][0]), grid, tolerance_mm=0.1)
        return image, replace(image, values=labels >= 0.5)


def _read_noted(path: Path) -> Volume:
    volume = read_volume(path)
    for note in volume.notes:
        log.warning("%s: %s", path.name, note)
    return volume


@contextmanager
def _naming(subject: str, step: str = "") -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{subject}: {step}{error}") from error
