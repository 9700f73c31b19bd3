"""A DICOM-SEG and a Parametric Map that refer to the source series, and hold no name or birth date."""

import hashlib
import warnings
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import highdicom as hd
import numpy as np
import pydicom
from pydicom import Dataset, FileMetaDataset, uid
from pydicom.sr.coding import Code

from lesionprobe.anatomy.chest.chest_anatomy import Chest
from lesionprobe.anatomy.protocol import Traits
from lesionprobe.base.errors import InputError
from lesionprobe.imaging.images import Image

_ABNORMAL = Code("49755003", "SCT", "Morphologically abnormal structure")
_FAMILY = Code("123110", "DCM", "Artificial Intelligence")
_NO_UNITS = Code("1", "UCUM", "no units")
_PROBABILITY = Code("122157", "DCM", "Probability")

# Only these reach highdicom, which copies whatever it is given about the patient.
_KEPT = (
    *("SOPClassUID", "SOPInstanceUID", "SeriesInstanceUID", "StudyInstanceUID", "FrameOfReferenceUID"),
    *("Modality", "Rows", "Columns", "NumberOfFrames", "PixelSpacing", "SliceThickness", "ImageType"),
    *("ImagePositionPatient", "ImageOrientationPatient", "DimensionIndexSequence"),
    *("SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence"),
)
_KEPT_OR_EMPTY = ("PatientID", "StudyID", "StudyDate", "StudyTime", "PositionReferenceIndicator")
_EMPTY = ("PatientName", "PatientBirthDate", "PatientSex", "AccessionNumber", "ReferringPhysicianName")


class DicomExport:
    """Volumes are (slices, rows, columns) on the image's grid.

    Raises:
        InputError: the source's headers do not allow an export.
    """

    def __init__(self, image: Image, traits: Traits = Chest.traits) -> None:
        if "frames" not in image.source:
            raise InputError("the source is not DICOM")
        if not image.source.get("placed", True):
            raise InputError("the source has no position in the patient")
        self._image, self._traits = image, traits
        names = dict(zip(image.source["files"], image.sop_instance_uids, strict=True))
        self._sources = [
            _header(Path(image.source["folder"], name), own, image) for name, own in names.items()
        ]
        self._frames = int(self._sources[0].get("NumberOfFrames") or 1)
        if self._frames > 1 and len(names) > 1:
            raise InputError("the source is spread over several multi-frame files")

    def write_segmentation(self, ranks: np.ndarray, scores: Sequence[float], path: Path) -> None:
        """`ranks` numbers the candidates from 1. Without any, there is one empty segment."""
        labels = [f"Candidate {rank}, score {score:.3f}" for rank, score in enumerate(scores, 1)]
        self._write_segments(ranks, labels or ["No candidate"], "candidates", 9001, path)

    def write_outline(self, outline: np.ndarray, path: Path) -> None:
        """One segment, named after the anatomy's lesion. It may be empty."""
        self._write_segments(outline.view(np.uint8), [self._traits.noun.capitalize()], "outline", 9003, path)

    def _write_segments(
        self, ranks: np.ndarray, labels: list[str], name: str, series: int, path: Path
    ) -> None:
        algorithm = hd.AlgorithmIdentificationSequence("lesionprobe", _FAMILY, version("lesionprobe"))
        dataset = hd.seg.Segmentation(
            pixel_array=self._in_source_order(ranks),
            segmentation_type="BINARY",
            segment_descriptions=[
                hd.seg.SegmentDescription(
                    number, label, _ABNORMAL, Code(*self._traits.lesion_code), "AUTOMATIC", algorithm
                )
                for number, label in enumerate(labels, 1)
            ],
            omit_empty_frames=bool(ranks.any()),
            **self._identity(name, series, ranks),
        )
        _save(dataset, path)

    def write_map(self, probabilities: np.ndarray, path: Path) -> None:
        mapping = hd.pm.RealWorldValueMapping(
            "probability",
            f"Probability of a {self._traits.noun}",
            _NO_UNITS,
            (0.0, 1.0),
            1,
            0,
            quantity_definition=_PROBABILITY,
        )
        dataset = hd.pm.ParametricMap(
            pixel_array=self._in_source_order(probabilities),
            real_world_value_mappings=[mapping],
            contains_recognizable_visual_features=False,
            voi_lut_transformations=[hd.VOILUTTransformation(0.5, 1.0)],
            **self._identity("probability", 9002, probabilities),
        )
        anatomy = Dataset()  # The standard leaves it optional, but dcmqi's reader needs it.
        anatomy.AnatomicRegionSequence = [hd.sr.CodedConcept.from_code(Code(*self._traits.organ_code))]
        anatomy.FrameLaterality = "B" if self._traits.organ == "lung" else "U"  # both, or unpaired
        dataset.SharedFunctionalGroupsSequence[0].FrameAnatomySequence = [anatomy]
        _sort_frames(dataset, self._image.grid.normal)
        # Floats allow no other compression, and the map is mostly zeros.
        dataset.file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
        _save(dataset, path)

    def _in_source_order(self, volume: np.ndarray) -> np.ndarray:
        if self._frames == 1:
            return volume
        frames = np.zeros((self._frames, *volume.shape[1:]), volume.dtype)
        frames[self._image.source["frames"]] = volume
        return frames

    def _identity(self, name: str, number: int, values: np.ndarray) -> dict[str, Any]:
        """The same result gets the same UIDs, and another result gets others."""
        content = [
            self._image.series_uid,
            name,
            hashlib.sha256(np.ascontiguousarray(values).data).hexdigest(),
        ]
        return {
            "source_images": self._sources,
            "series_instance_uid": uid.generate_uid(entropy_srcs=[*content, "series"]),
            "sop_instance_uid": uid.generate_uid(entropy_srcs=content),
            "series_number": number,
            "instance_number": 1,
            "manufacturer": "lesionprobe",
            "manufacturer_model_name": "lesionprobe detector",
            "software_versions": version("lesionprobe"),
            "device_serial_number": "0",
            "series_description": f"lesionprobe {name}: algorithm output, research only",
            "content_label": name.upper(),
        }


def _header(path: Path, expected: str, image: Image) -> Dataset:
    with warnings.catch_warnings(action="ignore"):  # pydicom's warnings quote values, names among them.
        whole = pydicom.dcmread(path, stop_before_pixels=True, force=True)
        if whole.get("SOPInstanceUID") != expected:
            raise InputError("a source file has changed since it was read")
        if not whole.get("FrameOfReferenceUID") or not whole.get("StudyInstanceUID"):
            raise InputError("the source has no FrameOfReferenceUID or no StudyInstanceUID")
        kept = Dataset()
        kept.file_meta = FileMetaDataset()
        kept.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
        for keyword in _KEPT:
            if keyword in whole:
                kept.add(whole[keyword])
        for keyword in (*_KEPT_OR_EMPTY, *_EMPTY):
            setattr(kept, keyword, "" if keyword in _EMPTY else whole.get(keyword, ""))
        kept.remove_private_tags()
    if not kept.get("SliceThickness"):
        kept.SliceThickness = round(float(np.nan_to_num(image.thickness_mm, nan=1)), 4)
    return kept


def _sort_frames(dataset: Dataset, normal: np.ndarray) -> None:
    """dcmqi stacks a map's frames along the normal in the order of the file, whatever their positions say."""
    groups = dataset.PerFrameFunctionalGroupsSequence
    order = np.argsort(
        [normal @ np.array(own.PlanePositionSequence[0].ImagePositionPatient) for own in groups]
    )
    frames = np.frombuffer(dataset.FloatPixelData, "<f4").reshape(len(order), -1)
    dataset.FloatPixelData = b"".join(frames[index].data for index in order)
    dataset.PerFrameFunctionalGroupsSequence = [groups[index] for index in order.tolist()]
    for number, own in enumerate(dataset.PerFrameFunctionalGroupsSequence, 1):
        own.FrameContentSequence[0].DimensionIndexValues = number


def _save(dataset: Dataset, path: Path) -> None:
    dataset.SpecificCharacterSet = "ISO_IR 192"
    dataset.ContentCreatorName = ""
    dataset.ContentQualification = "RESEARCH"
    dataset.save_as(path, enforce_file_format=True)
