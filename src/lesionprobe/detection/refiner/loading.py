"""The refiner that `detect.refiner` names."""

import inspect
from pathlib import Path

from lesionprobe.base.errors import InputError
from lesionprobe.base.plugins import blamed_on, is_reference, load_reference
from lesionprobe.detection.refiner.protocol import Refiner

SAM2, NONE = "sam2", "none"


def load_refiner(name: str, weights: str | Path | None, device: str, precision: str) -> Refiner | None:
    """`weights` is the file of `prepare_sam2`. A user's may be an object, or a class without arguments."""
    if name == NONE:
        return None
    if name == SAM2:
        from lesionprobe.detection.refiner.sam2 import Sam2

        assert weights
        return Sam2(weights, device, precision)
    if not is_reference(name):
        raise InputError(f"The refiner {name!r} is not {SAM2}, {NONE}, or of the form 'my_module:name'.")
    found = load_reference(name)
    with blamed_on(name):
        found = found() if inspect.isclass(found) else found
    if not isinstance(found, Refiner):
        raise InputError(f"{name} is no refiner: it needs a method `outlines(picture, prompts)`.")
    return found


def prepare_refiner(name: str, folder: str | None, destination: Path) -> Path | None:
    """The file of its weights, if it has one. `folder` is `detect.refiner_weights`."""
    if name != SAM2:
        return None
    from lesionprobe.detection.refiner.sam2 import prepare_sam2

    prepare_sam2(folder, destination)
    return destination
