"""A fitted detector, applied to a file from Python."""

import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from lesionprobe.anatomy.checks import refusal_of
from lesionprobe.base.errors import InputError
from lesionprobe.detection import fitted_detector
from lesionprobe.detection.apply import apply_detector
from lesionprobe.detection.candidates import find_candidates, on_source
from lesionprobe.detection.maps import Probabilities
from lesionprobe.imaging.images import Image
from lesionprobe.ingest.one_series import read_one_series
from lesionprobe.ingest.volumes.volume_files import is_volume_file, read_volume

_UNKNOWN = "OT"  # the modality of a file that names none
_INDEX = ["slice_index", "row", "column"]


@dataclass(frozen=True)
class Detection:
    """What a detector found in one image. The arrays have the voxels of the user's file, in its order.

    | File | Axes |
    |---|---|
    | NIfTI, NRRD, MetaImage | As `SimpleITK.GetArrayFromImage` gives them, which is nibabel's `.T`. |
    | A picture | Rows, columns |
    | DICOM | Slices, rows, columns. Slices ascend along their normal, as in `sop_instance_uids`. |

    Attributes:
        probability: float32 from 0 to 1. It is a probability among synthetic lesions, so use it to rank.
        ranks: uint8, the rank of each outlined candidate in its voxels, and 0 elsewhere.
        candidates: as `candidates.tsv`, best first. `slice_index`, `row` and `column` index the arrays.
        sop_instance_uids: one for each slice of a DICOM series, and else empty.
    """

    probability: np.ndarray
    ranks: np.ndarray
    candidates: pd.DataFrame
    sop_instance_uids: list[str]

    @property
    def outline(self) -> np.ndarray:
        """bool: the voxels of the outlined candidates."""
        return self.ranks > 0


class Detector:
    """Finds lesions in new images, with a detector that the target `detect` has fitted.

    Example::

        detector = Detector.load("study/results/detector")
        found = detector("scan.nii.gz")
        best = found.ranks == 1
    """

    def __init__(self, fitted: fitted_detector.Detector) -> None:
        self._fitted = fitted

    @classmethod
    def load(
        cls, folder: str | Path, device: str = "auto", precision: str = "auto", *, trust: bool = False
    ) -> Self:
        """A detector with a user's own anatomy or encoder imports that module, and so needs `trust=True`."""
        return cls(fitted_detector.Detector(folder, device, precision, trust=trust))

    def __call__(
        self, path: str | Path, series: str | None = None, candidates: int = 50, outlined: int = 12
    ) -> Detection:
        """Up to `candidates` are listed, and the first `outlined` of them are outlined.

        Args:
            path: a folder of DICOM files, one such file, or a volume or picture file.
            series: the UID of the series, if a folder holds several.

        Raises:
            InputError: the image cannot be read, or is not of the detector's anatomy.
        """
        if candidates < 1 or not 1 <= outlined <= 255:
            raise InputError("`candidates` must be at least 1, and `outlined` from 1 to 255.")
        path = Path(path)
        with tempfile.TemporaryDirectory() as scratch:
            image, found = read_and_apply(self._fitted, path, Path(scratch), series)
            ranked = find_candidates(image, found.values, candidates, traits=found.traits)
        arrays = on_source(image, found.values), ranked.ranks(image.grid.shape, outlined)
        detection = Detection(*arrays, ranked.table, image.sop_instance_uids)
        return _in_file_order(detection, path) if _is_volume(path) else detection


def read_and_apply(
    detector: fitted_detector.Detector, path: Path, scratch: Path, series: str | None
) -> tuple[Image, Probabilities]:
    """The image, which is stored in `scratch`, and its probabilities."""
    fitted_on = detector.modalities
    image = read_one_series(path, scratch, series, modalities=None if _UNKNOWN in fitted_on else fitted_on)
    # A volume file names no modality, and a CT without air is not known by its values. It must still be
    # scaled like the fitting images.
    unknown = _is_volume(path) and image.modality == _UNKNOWN
    if unknown and len(fitted_on) == 1 and not refusal_of(detector.anatomy, image):
        image.modality = fitted_on[0]
    try:
        return image, apply_detector(detector, image)
    except InputError as error:
        raise InputError(f"{path}: {str(error).rstrip('.')}.") from error


def _is_volume(path: Path) -> bool:
    return path.is_file() and is_volume_file(path)


def _in_file_order(detection: Detection, path: Path) -> Detection:
    volume = read_volume(path)
    shape = volume.values.shape

    def as_sliced(values: np.ndarray) -> np.ndarray:
        """A view, so that writing to it fills `values`."""
        return replace(volume, values=values).sliced()[1]

    probability, ranks = np.empty(shape, np.float32), np.empty(shape, np.uint8)
    as_sliced(probability)[...], as_sliced(ranks)[...] = detection.probability, detection.ranks
    voxels = detection.candidates[_INDEX].to_numpy(int).T
    axes: tuple[np.ndarray, ...] = np.indices(shape, sparse=True)
    moved = (as_sliced(np.broadcast_to(axis, shape))[*voxels] for axis in axes)
    table = detection.candidates.assign(**dict(zip(_INDEX, moved, strict=True)))
    if volume.picture and len(probability) == 1:
        probability, ranks = probability[0], ranks[0]
    return Detection(probability, ranks, table, [])
