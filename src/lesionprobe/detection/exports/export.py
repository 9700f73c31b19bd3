"""Write everything that a user gets for one image."""

from collections.abc import Callable, Sequence
from pathlib import Path

import pandas as pd

from lesionprobe.base.errors import InputError
from lesionprobe.detection.exports.contact_sheet import draw_contact_sheet
from lesionprobe.detection.exports.dicom_export import DicomExport
from lesionprobe.detection.exports.nifti_export import write_nifti
from lesionprobe.detection.exports.outcomes import Outcome, write_outcome
from lesionprobe.detection.exports.outline_export import write_outline
from lesionprobe.detection.measurements import MEASUREMENTS, sizes_of
from lesionprobe.detection.postprocessing.candidates import TABLE, in_file_order
from lesionprobe.detection.prediction import Prediction
from lesionprobe.detection.recipes import recipe_of
from lesionprobe.files.tables import write_table

FILES = (
    TABLE,
    MEASUREMENTS,
    "candidates.png",
    "candidates.dcm",
    "probability.dcm",
    "candidates.nii.gz",
    "probability.nii.gz",
)


def export(
    prediction: Prediction, folder: Path, outlined: int, formats: Sequence[str], file_order: bool = False
) -> Outcome:
    """Write `FILES`, the outline and the outcome, which notes each format that the image does not allow.

    `outlined` and `formats` are the keys of the config's `detect`. With `file_order`, the table indexes a
    volume file's own array. A study's tables index its stores.
    """
    image, candidates, traits = prediction.image, prediction.candidates, prediction.traits
    folder.mkdir(parents=True, exist_ok=True)
    write_table(in_file_order(candidates.table, image) if file_order else candidates.table, folder / TABLE)
    draw_contact_sheet(prediction, folder / "candidates.png")
    try:
        files, note = write_outline(image, prediction.outline, traits, folder)
    except InputError as error:
        files, note = {}, f"no outline could be written: {error}"
    notes, ranks = [note], candidates.ranks(image.grid.shape, outlined)
    if recipe_of(traits).neighbours and not prediction.whole:
        notes.append("the series has gaps, so a lesion may lie where no slice was looked at")

    def dicom() -> None:
        writer = DicomExport(image, traits)
        writer.write_segmentation(
            ranks, candidates.table.score[:outlined].tolist(), folder / "candidates.dcm"
        )
        writer.write_map(prediction.probability, folder / "probability.dcm")
        notes.extend(writer.notes)

    def nifti() -> None:
        write_nifti(ranks, image, folder / "candidates.nii.gz")
        write_nifti(prediction.probability, image, folder / "probability.nii.gz")

    writers: dict[str, Callable[[], None]] = {"dicom": dicom, "nifti": nifti}
    for name in formats:
        try:
            writers[name]()
        except InputError as error:
            notes.append(f"no {name} export: {error}")
    counts = {"candidates": len(candidates.table), "outlined_voxels": int(prediction.outline.sum())}
    measured = {"source": prediction.source, "confidence": prediction.confidence} | sizes_of(
        image, prediction.outline
    )
    write_table(
        pd.DataFrame([{"patient": image.patient, "image": image.source["files"][0]} | measured]),
        folder / MEASUREMENTS,
    )
    reason = "; ".join(filter(None, notes))
    return write_outcome(
        folder,
        "ok",
        reason,
        outlines=files,
        **counts,
        confidence=prediction.confidence,
        warning=prediction.warning,
    )
