"""From a patient's manifest to a store of registered crops, or to the reason for their exclusion."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from lesionprobe.base.errors import InputError
from lesionprobe.base.jobs import log, progress
from lesionprobe.files.listing import check_unchanged
from lesionprobe.forecast.cohort import UNCOVERED
from lesionprobe.forecast.data.brightness import matched_limits, scaled
from lesionprobe.forecast.data.crop import Crop, CropSettings
from lesionprobe.forecast.data.planted_change import Scan
from lesionprobe.forecast.data.planted_cohort import planted_courses
from lesionprobe.forecast.data.prepared_courses import MAY_HOLD_TEXT, SIZES, STRATUM, Prepared, save_courses
from lesionprobe.forecast.data.registration import Registration, matrix_of, motion_error, no_motion, register
from lesionprobe.imaging.pictures import Scaling
from lesionprobe.ingest.finding.cohort_entries import Entry
from lesionprobe.ingest.visits.read_visit import read_visit


def prepare_patient(
    manifest_path: str | Path,
    output: str | Path,
    settings: Mapping[str, Any],
    seed: int,
    stores: tuple[Mapping[str, Path], Mapping[str, Path]] = ({}, {}),
    copy: str = "",
) -> None:
    """Store, for each course, `images` (3, n, n, n) from 0 to 1, `core` (n, n, n), `regions` and `context`.

    `settings` holds the config's `crop`, `registration`, `scaling` and `window`. An excluded course has the
    `reason`, and the images if it came to them, so that a failed registration can be looked at. `stores`
    are the images and masks that planted patients come from, and `copy` is as in `ingest_image`.
    """
    manifest = json.loads(Path(manifest_path).read_text(encoding="utf-8"))
    scaling = Scaling(settings["scaling"], settings["window"])
    if scaling.method == "auto":
        is_ser = manifest["reader"] == "ispy2"
        scaling = Scaling("window", scaling.window) if is_ser else Scaling("auto", manifest["ct_window"])
    check_unchanged(Path(manifest["folder"]), [] if copy else manifest["files"])
    courses, digests = [], list[str]()
    try:
        if planted := manifest.get("planted"):
            given = progress(planted_courses(manifest, *stores, scaling), "courses", planted["courses"])
        else:
            given = iter([_scans(manifest, Path(copy or manifest["folder"]), scaling, digests)])
        for scans in given:
            courses.append(
                course := Prepared(notes={STRATUM: manifest["stratum"]} if manifest["stratum"] else {})
            )
            _, second, future = (scan.day for scan in scans)
            course.arrays["context"] = np.array(
                [future - second, second, *manifest["covariates"]], np.float32
            )
            try:
                _register_and_crop(course, scans, scaling, settings, seed)
            except InputError as error:
                course.reason = str(error)
    except InputError as error:
        courses.append(Prepared(str(error)))
    for course in (course for course in courses if course.reason):
        log.warning("excluded: %s", course.reason)
    save_courses(
        output, manifest["patient"], [visit["name"] for visit in manifest["visits"]], courses, digests
    )


def _scans(manifest: Mapping[str, Any], folder: Path, scaling: Scaling, digests: list[str]) -> list[Scan]:
    """Adds to `digests` those of their slices."""
    read = {}
    for visit in manifest["visits"]:
        with _naming(visit["name"]):
            if manifest["reader"] == "ispy2":
                from lesionprobe.ingest.visits.ispy2 import read_ispy2  # pydicom takes a second to load.

                read[visit["name"]] = read_ispy2(Entry(**visit["entry"]), folder)
            else:
                read[visit["name"]] = read_visit(Entry(**visit["entry"]), folder, manifest["cohort"], scaling)
    for (earlier, one), (later, other) in combinations(read.items(), 2):
        if len({*one.digests} & {*other.digests}) == min(len(one.digests), len(other.digests)) > 0:
            raise InputError(f"{later} has the same pixels as {earlier}, so it is no later scan")
        if "OT" not in (one.modality, other.modality) and one.modality != other.modality:
            raise InputError(f"{earlier} is {one.modality}, and {later} is {other.modality}")
    digests += sorted({digest for one in read.values() for digest in one.digests})
    return [
        Scan(visit["name"], visit["day"], one.image, one.lesion, modality=one.modality, sized=one.sized)
        for visit, one in zip(manifest["visits"], read.values(), strict=True)
    ]


def _register_and_crop(
    course: Prepared, scans: list[Scan], scaling: Scaling, settings: Mapping[str, Any], seed: int
) -> None:
    (first, *later), rules = scans, settings["registration"]
    if any(scan.image.values.ndim != (axes := first.image.values.ndim) for scan in later):
        raise InputError("some of its visits are pictures, and others volumes")
    if any(scan.image.may_hold_text for scan in scans):
        course.notes[MAY_HOLD_TEXT] = True
    is_ct = scaling.method == "auto" and any(scan.modality == "CT" for scan in scans)
    window = scaling.window if is_ct or scaling.method == "window" else None
    limits = [window or np.percentile(scan.image.values, [0.5, 99.5]).tolist() for scan in scans]
    with _naming(first.name):
        assert first.lesion is not None
        crop, images = Crop(first.lesion, CropSettings(**settings["crop"])), [scaled(first.image, limits[0])]
    skipped, transforms, failures = first.lesion if rules["skip_lesion"] else None, [no_motion(axes)], []
    for role, scan, own in zip(("second", "future"), later, limits[1:], strict=True):
        with _naming(scan.name, "registration failed: "):
            image = scaled(scan.image, own)
            found = register(
                images[0], image, seed, rules["flatten"], skipped, not (first.sized and scan.sized)
            )
        if failure := _failure(found, rules):
            failures.append(f"{scan.name}: registration failed: {failure}")
        elif failure := crop.unseen(scan.image, found.transform):
            failures.append(f"{scan.name}: {failure}")
        elif not window:
            with _naming(scan.name):
                image = scaled(scan.image, matched_limits(found.pairs, own).tolist())
        notes = _notes(first, scan, found, crop)
        course.notes |= {f"{role}_{name}": value for name, value in notes.items()}
        if notes["coverage"] == "outside":
            course.reason = course.reason or f"{scan.name}: {UNCOVERED}"
        images.append(image)
        transforms.append(found.transform)
    for name, scan, transform in zip(SIZES, scans, transforms, strict=True):
        if scan.lesion is not None:  # at the first visit's scale
            cell = abs(np.linalg.det(scan.lesion.steps) / np.linalg.det(matrix_of(transform)))
            course.notes[name] = float(np.count_nonzero(scan.lesion.values) * cell)
    crops = np.stack([crop.sample(*pair) for pair in zip(images, transforms, strict=True)])
    course.arrays |= {"images": crops.astype(np.float16), "core": crop.core(crops.shape[-1])}
    if failures:
        raise InputError(failures[0])
    course.arrays["regions"] = crop.regions(images, transforms)


def _failure(found: Registration, rules: Mapping[str, Any]) -> str:
    if found.is_mirrored:
        return "it fits the first visit better when it is mirrored left to right. Check its header"
    if found.tissue_correlation < rules["min_tissue_correlation"]:
        return (
            f"the tissue correlates at {found.tissue_correlation:.2f} only. It may be of another person or "
            "sequence, or be turned or moved too far"
        )
    if found.correlation < rules["min_correlation"] or found.angle_degrees > rules["max_degrees"]:
        return f"correlation {found.correlation:.2f}, rotation {found.angle_degrees:.0f}°"
    return ""


def _notes(first: Scan, scan: Scan, found: Registration, crop: Crop) -> dict[str, Any]:
    notes = {name: value for name, value in found._asdict().items() if isinstance(value, float)}
    if scan.lesion is None:
        return notes | {"coverage": "no mask"}
    if scan.motion is not None and first.lesion is not None:
        notes["error_mm"], notes["error_degrees"] = motion_error(found.transform, scan.motion, crop.centre)
        notes["lesion_share"] = float(scan.lesion.values.sum() / first.lesion.values.sum())
    return notes | {"coverage": "inside" if crop.covers(scan.lesion, found.transform) else "outside"}


@contextmanager
def _naming(subject: str, step: str = "") -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{subject}: {step}{error}") from error
