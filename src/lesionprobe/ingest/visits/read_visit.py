"""One visit's image and lesion, through the readers and guards of any series."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import ndimage

from lesionprobe.base.errors import InputError
from lesionprobe.base.jobs import log
from lesionprobe.imaging.images import Image
from lesionprobe.imaging.masks import Mask, MaskSettings
from lesionprobe.imaging.pictures import Scaling
from lesionprobe.imaging.view import View
from lesionprobe.ingest.checks.guards import unaccepted
from lesionprobe.ingest.checks.series_facts import series_facts
from lesionprobe.ingest.finding.cohort_entries import Entry, image_manifest, mask_manifest
from lesionprobe.ingest.ingest_image import read_image
from lesionprobe.ingest.ingest_mask import read_mask
from lesionprobe.ingest.manifests import ImageManifest
from lesionprobe.ingest.volumes.volume_files import Volume

UNSIZED_MM = 200  # what the longer side of a picture of no known size is taken to span
_LEAST_PIXELS = 16


@dataclass(frozen=True)
class Read:
    """`lesion` is None without a mask. `digests` are the `slice_digests` by which a copy is known."""

    image: Volume
    lesion: Volume | None
    modality: str
    digests: list[str]
    sized: bool = True


def read_visit(entry: Entry, folder: Path, cohort: Mapping[str, Any], scaling: Scaling) -> Read:
    """`cohort` has any of that section's keys that say how files are read. Raises InputError if refused."""
    settings = MaskSettings(
        **{key.name: cohort[key.name] for key in fields(MaskSettings) if key.name in cohort}
    )
    image = Image(store := read_image(_manifest(entry, folder, cohort)))
    if image.sequences:
        raise InputError(
            f"{entry.image}: it has {len(image.sequences)} channels or time points, and a forecast takes "
            "one. Choose it with cohort.channel"
        )
    drawn = read_mask(mask_manifest(entry, folder), image, settings)
    facts = series_facts(store, drawn, scaling)
    if facts["reason"]:
        raise InputError(facts["reason"])
    stored = facts["stored"]
    if reason := unaccepted(entry.image, stored["failed"], [*cohort.get("accept", ()), *stored["stated"]]):
        raise InputError(reason)
    for note in (*entry.notes, *stored["image_notes"], *stored["mask_notes"].values()):
        log.info("%s: %s", entry.image, note)
    volume, lesion = volume_of(image), None
    if entry.masks:
        lesion = replace(
            volume, values=_lesion(Mask(drawn, image), entry.masks[0], settings).reshape(volume.values.shape)
        )
    return Read(volume, lesion, image.modality, stored["digests"], image.sized)


def visit_images(entries: Iterable[Entry], folder: Path, cohort: Mapping[str, Any]) -> Iterator[Image]:
    """Those that can be read, each only when it is reached. `read_visit` reports the others."""
    for entry in entries:
        with suppress(InputError):
            yield Image(read_image(_manifest(entry, folder, cohort)))


def _manifest(entry: Entry, folder: Path, cohort: Mapping[str, Any]) -> ImageManifest:
    return image_manifest(
        entry, folder, cohort.get("modality", "auto"), cohort.get("channel"), cohort.get("tolerance_mm", 0.1)
    )


def volume_of(image: Image) -> Volume:
    """In grey, as (slices, rows, columns). Raises InputError unless the slices are an even stack.

    A single picture is (rows, columns), with x to the right and y down when it is upright.
    """
    grid = image.grid
    if grid.shape[0] == 1 and min(grid.shape[1:]) >= _LEAST_PIXELS:
        view = View.of(grid)
        steps = (
            np.array([[0, -1 if view.flip_down else 1], [-1 if view.flip_right else 1, 0]])
            * view.spacing[::-1]
        )
        steps = steps[:: -1 if view.transpose else 1] * (1 if image.sized else UNSIZED_MM / view.side_mm)
        origin = -(np.array(grid.shape[1:]) - 1) / 2 @ steps
        return Volume(image.read(0), origin, steps.astype(float), may_hold_text=image.may_hold_text)
    if min(grid.shape) < 4 or image.unit != "mm":
        raise InputError("it is neither a picture nor a volume with a known size in mm")
    across = (grid.origins[-1] - grid.origins[0]) / (grid.shape[0] - 1)
    if np.linalg.norm(np.diff(grid.origins, axis=0) - across, axis=1).max() > 0.1 * np.linalg.norm(across):
        raise InputError("its slices are not an evenly spaced stack. Is one missing?")
    return Volume(
        np.stack(list(map(image.read, range(grid.shape[0])))),
        grid.origins[0],
        np.vstack([across, grid.plane(0).steps]),
        may_hold_text=image.may_hold_text,
    )


def _lesion(mask: Mask, name: str, settings: MaskSettings) -> np.ndarray:
    """bool. Separate lesions may each have a label. Labels that touch may be an organ and its lesion."""
    if not mask.labelled or mask.boxed:
        raise InputError(f"{name}: none of its segments outlines a lesion. See cohort.lesion_segments")
    lesion = np.stack([mask.readers(index) > 0 for index in range(mask.grid.shape[0])])
    segments = [one for one in mask.annotations if one.is_lesion]
    if len({one.label for one in segments}) > 1 and not settings.lesion_segments:
        parts, labels = ndimage.label(lesion)[0], dict[int, str]()
        for one in segments:
            for part in np.unique(parts[*mask.voxels(one).T]).tolist():
                if (other := labels.setdefault(part, one.label)) != one.label:
                    raise InputError(
                        f"{name}: its segments {other} and {one.label} touch, so one may be an organ. Name "
                        "the lesion's in cohort.lesion_segments, or give ['*'] for all"
                    )
    return lesion
