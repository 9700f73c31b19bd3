"""Write everything that a user gets for one series."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lesionprobe.base.errors import InputError
from lesionprobe.detection.candidates import LEAST_PROBABILITY, TABLE, Candidates, find_candidates
from lesionprobe.detection.exports.contact_sheet import draw_contact_sheet
from lesionprobe.detection.exports.dicom_export import DicomExport
from lesionprobe.detection.exports.nifti_export import write_nifti
from lesionprobe.detection.maps import Probabilities
from lesionprobe.files.tables import write_table
from lesionprobe.imaging.images import Image
from lesionprobe.imaging.view import View

FILES = (
    TABLE,
    "candidates.png",
    "candidates.dcm",
    "probability.dcm",
    "candidates.nii.gz",
    "probability.nii.gz",
)


@dataclass(frozen=True)
class ExportSettings:
    """The keys of the same names in the config's `detect`."""

    candidates: int = 50
    outlined: int = 12
    formats: Sequence[str] = ("dicom", "nifti")


def export_series(
    image: Image, found: Probabilities, folder: Path, settings: ExportSettings
) -> tuple[Candidates, list[str]]:
    """Write `FILES`. Returns the candidates, and a note for each format that this series does not allow."""
    folder.mkdir(parents=True, exist_ok=True)
    candidates = find_candidates(image, found.values, settings.candidates)
    write_table(candidates.table, folder / TABLE)
    draw_contact_sheet(image, candidates, found.fitted_on, folder / "candidates.png")
    notes = [] if found.whole else ["the series has gaps, so only axial slices were looked at"]
    if not settings.formats:
        return candidates, notes
    ranks = candidates.ranks(image.grid.shape, settings.outlined)
    probabilities = _on_source(image, found.values)

    def dicom() -> None:
        export = DicomExport(image)
        export.write_segmentation(
            ranks, candidates.table.score[: settings.outlined].tolist(), folder / "candidates.dcm"
        )
        export.write_map(probabilities, folder / "probability.dcm")

    def nifti() -> None:
        write_nifti(ranks, image.grid, folder / "candidates.nii.gz")
        write_nifti(probabilities, image.grid, folder / "probability.nii.gz")

    writers: dict[str, Callable[[], None]] = {"dicom": dicom, "nifti": nifti}
    for name in settings.formats:
        try:
            writers[name]()
        except InputError as error:
            notes.append(f"no {name} export: {error}")
    return candidates, notes


def _on_source(image: Image, values: np.ndarray) -> np.ndarray:
    view, volume = View.of(image.grid), np.empty(image.grid.shape, np.float32)
    for index, square in enumerate(values):
        restored = view.restore(square)
        volume[index] = restored * (restored >= LEAST_PROBABILITY)  # so that the files compress
    return volume
