"""What a probe learns from: the tokens of planes through implanted scans, and where the implants are."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice
from typing import NamedTuple, TypeVar

import numpy as np
import torch

from lesionprobe.anatomy.checks import implant_in, limits_of, scan_of
from lesionprobe.anatomy.scans import Scan
from lesionprobe.base.jobs import progress
from lesionprobe.detection.features import LungEncoder
from lesionprobe.detection.planes import Plane, Planes
from lesionprobe.detection.settings import FitSettings
from lesionprobe.imaging.images import Image

# Further planes through the same implants would show little that is new.
_PLANES_A_COPY = 48
_MOST_SCANS_AT_ONCE = 2  # Each takes most of a gigabyte.
T = TypeVar("T")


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


def draw_lessons(
    patient: str, scan: Scan, count: int, settings: FitSettings, patch: int, whole: bool = False
) -> Iterator[Lesson]:
    """Up to `count` planes in each view that the scan allows. `whole` is that of `Planes`."""
    anatomy, rng = settings.load_anatomy(), generator_of(patient, settings.seed)
    for part in np.array_split(np.arange(count), -(-count // _PLANES_A_COPY)):
        implanted, voxels = implant_in(anatomy, scan, rng)
        for view in scan.views(settings.views):
            planes = Planes(implanted, view, settings.cut, patch, whole)
            positions = planes.positions
            if view == "axial":
                positions = np.intersect1d(positions, scan.positions[scan.surrounded])
            for plane in map(planes.cut, rng.permutation(positions)[: len(part)]):
                if len(plane.places):
                    yield Lesson(patient, view, plane, planes.labels(voxels, plane))


def image_lessons(
    image: Image, count: int, settings: FitSettings, patch: int, whole: bool
) -> Iterator[Lesson]:
    """Up to `count` planes in each view. Lesions in 2D are implanted only in the slices that are drawn."""
    anatomy = settings.load_anatomy()
    limits = limits_of(anatomy, image, settings.scaling.limits(image))
    if anatomy.traits.in_3d:
        yield from draw_lessons(image.patient, scan_of(anatomy, image, limits), count, settings, patch, whole)
        return
    rng = generator_of(image.patient, settings.seed)
    scans = (
        scan_of(anatomy, image, limits, [index]) for index in rng.permutation(image.grid.shape[0]).tolist()
    )
    # A single picture is used again and again, with other implants.
    for scan in islice(cycle(scan for scan in scans if scan.organ.any()), count):
        implanted, voxels = implant_in(anatomy, scan, rng)
        planes = Planes(implanted, "axial", settings.cut, patch, whole)
        for plane in planes:
            yield Lesson(image.patient, "axial", plane, planes.labels(voxels, plane))


def by_image(work: Callable[[Image], Iterable[T]], images: Sequence[Image], description: str) -> list[T]:
    """All that `work` gives for the `images`, in their order. Implanting in a volume keeps one core busy."""
    with ThreadPoolExecutor(min(torch.get_num_threads(), _MOST_SCANS_AT_ONCE)) as pool:
        parts = pool.map(lambda image: list(work(image)), images)
        return [one for part in progress(parts, description, len(images)) for one in part]


def generator_of(patient: str, seed: int) -> np.random.Generator:
    return np.random.default_rng([seed, *hashlib.sha256(patient.encode()).digest()])


def encode_lessons(lessons: Iterable[Lesson], encoder: LungEncoder, blocks: Sequence[int]) -> Examples:
    tokens, labels, patients = [], [], []
    for lesson in lessons:
        tokens.append(encoder.tokens(lesson.plane, blocks))
        labels.append(lesson.labels)
        patients += [lesson.patient] * len(lesson.labels)
    return Examples(torch.cat(tokens), torch.cat(labels), np.array(patients))
