"""Run a detector on one image."""

from pathlib import Path

from lesionprobe.anatomy.chest.chest_scan import Scan
from lesionprobe.base.errors import InputError
from lesionprobe.detection.fitted_detector import Detector
from lesionprobe.detection.maps import KIND, Probabilities
from lesionprobe.files.storage import Store
from lesionprobe.imaging import images
from lesionprobe.imaging.images import Image
from lesionprobe.imaging.refusals import write_refusal


def apply_detector(detector: Detector, image: Image) -> Probabilities:
    """Raises InputError for what is no axial chest CT, which must not pass as free of nodules."""
    scan = Scan.of(image)
    if not scan.lung.any():
        raise InputError("no lung was found in it")
    return Probabilities(
        detector(scan), scan.surrounded, scan.whole, detector.views(scan), detector.fitted_on
    )


def detect_series(
    detector: Detector, held_out: str | Path, image_path: str | Path, output: str | Path
) -> None:
    """Store one series of the cohort that `detector` was fitted on, or else the reason why not."""
    store = Store(image_path, images.KIND)
    if store.attrs["status"] != "ok":
        return write_refusal(output, KIND, store.attrs["reason"])
    image = Image(store)
    detector.hold_out(image.patient, held_out)
    try:
        apply_detector(detector, image).save(output)
    except InputError as error:
        write_refusal(output, KIND, str(error))
