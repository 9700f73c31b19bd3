"""Run a detector on one image."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from lesionprobe.anatomy.checks import limits_of, refusal_of, scan_of
from lesionprobe.base.errors import InputError
from lesionprobe.detection import readings
from lesionprobe.detection.fitted_detector import Detector
from lesionprobe.detection.maps import KIND, Probabilities
from lesionprobe.detection.readings import Reading
from lesionprobe.files.storage import Store
from lesionprobe.imaging import images
from lesionprobe.imaging.images import Image
from lesionprobe.imaging.refusals import write_refusal


def apply_detector(detector: Detector, image: Image) -> Probabilities:
    """Raises InputError for what the detector's anatomy refuses, which must not pass as free of lesions."""
    return read_image(detector, image).finished(detector.outliner, detector.most_strange)


def read_image(detector: Detector, image: Image) -> Reading:
    """The part of `apply_detector` that needs the backbone."""
    anatomy, traits = detector.anatomy, detector.anatomy.traits
    if reason := refusal_of(anatomy, image):
        raise InputError(reason)
    low, high = limits_of(anatomy, image, detector.scaling.limits(image))
    scan = scan_of(anatomy, image, (low, high))
    if not scan.organ.any():
        raise InputError(f"no {traits.organ} was found in it")
    surrounded = scan.surrounded if traits.in_3d else np.ones(len(scan.positions), bool)
    whole = scan.whole if traits.in_3d else scan.gapless
    values, canvases, parts = detector.look(scan)
    found = Probabilities(values, surrounded, whole, detector.views(scan), detector.fitted_on)
    spacing = scan.positions, scan.side_mm / values.shape[1]
    return Reading(found.of_anatomy(traits, (float(low), float(high))), canvases, parts, spacing)


def detect_series(
    detector: Detector, held_out: str | Path, image_path: str | Path, output: str | Path
) -> None:
    """Store one series of the cohort that `detector` was fitted on, or else the reason why not."""
    _store(apply_detector, KIND, detector, held_out, image_path, output)


def read_series(detector: Detector, held_out: str | Path, image_path: str | Path, output: str | Path) -> None:
    """As `detect_series`, but it stores the `Reading`."""
    _store(read_image, readings.KIND, detector, held_out, image_path, output)


def _store(
    step: Callable[[Detector, Image], Probabilities | Reading],
    kind: str,
    detector: Detector,
    held_out: str | Path,
    image_path: str | Path,
    output: str | Path,
) -> None:
    store = Store(image_path, images.KIND)
    if store.attrs["status"] != "ok":
        return write_refusal(output, kind, store.attrs["reason"])
    image = Image(store)
    detector.hold_out(image.patient, held_out)
    try:
        step(detector, image).save(output)
    except InputError as error:
        write_refusal(output, kind, str(error))
