"""What a probe learns from: the tokens of planes through implanted scans, and where the implants are."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch

from lesionprobe.anatomy.chest.chest_scan import Scan
from lesionprobe.anatomy.chest.nodule_implants import implant
from lesionprobe.detection.features import LungEncoder
from lesionprobe.detection.planes import Plane, Planes
from lesionprobe.detection.settings import FitSettings

# Further planes through the same implants would show little that is new.
_PLANES_A_COPY = 48


class Lesson(NamedTuple):
    """A plane of an implanted scan. `labels` is bool (patches, cells)."""

    patient: str
    view: str
    plane: Plane
    labels: torch.Tensor


class Examples(NamedTuple):
    """float16 `tokens` (n, blocks, width), bool `labels` (n, cells) and `patients` (n,)."""

    tokens: torch.Tensor
    labels: torch.Tensor
    patients: np.ndarray

    def rows_of(self, patients: Iterable[str]) -> torch.Tensor:
        return torch.from_numpy(np.flatnonzero(np.isin(self.patients, list(patients))))


def draw_lessons(patient: str, scan: Scan, count: int, settings: FitSettings, patch: int) -> Iterator[Lesson]:
    """Up to `count` planes in each view that the scan allows."""
    rng = np.random.default_rng([settings.seed, *hashlib.sha256(patient.encode()).digest()])
    for part in np.array_split(np.arange(count), -(-count // _PLANES_A_COPY)):
        implanted, voxels = implant(scan, rng, settings.implants)
        for view in scan.views(settings.views):
            planes = Planes(implanted, view, settings.cut, patch)
            positions = planes.positions
            if view == "axial":
                positions = np.intersect1d(positions, scan.positions[scan.surrounded])
            for plane in map(planes.cut, rng.permutation(positions)[: len(part)]):
                if len(plane.places):
                    yield Lesson(patient, view, plane, planes.labels(voxels, plane))


def encode_lessons(lessons: Iterable[Lesson], encoder: LungEncoder, blocks: Sequence[int]) -> Examples:
    tokens, labels, patients = [], [], []
    for lesson in lessons:
        tokens.append(encoder.tokens(lesson.plane, blocks))
        labels.append(lesson.labels)
        patients += [lesson.patient] * len(lesson.labels)
    return Examples(torch.cat(tokens), torch.cat(labels), np.array(patients))
