"""What a probe learns from: the tokens of planes through implanted scans, and where the implants are."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice
from typing import NamedTuple, TypeVar

import numpy as np
import torch

from lesionprobe.anatomy.checks import implant_in, scan_of
from lesionprobe.base.jobs import progress
from lesionprobe.base.workers import workers
from lesionprobe.detection.probe.canvas_encoder import CanvasEncoder
from lesionprobe.detection.probe.planes import Plane
from lesionprobe.detection.settings import FitSettings
from lesionprobe.imaging.channels import repainted
from lesionprobe.imaging.images import Image

# Further planes through the same implants would show little that is new.
_PLANES_A_COPY = 48
_MOST_SCANS_AT_ONCE = 2  # Each takes most of a gigabyte.
T = TypeVar("T")


class Sample(NamedTuple):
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


def image_samples(
    image: Image, count: int, settings: FitSettings, encoder: CanvasEncoder
) -> Iterator[Sample]:
    """Up to `count` planes in each view that the image allows."""
    anatomy, limits = settings.scaling.anatomy, settings.scaling.limits(image)
    rng = generator_of(image, settings.seed)
    if settings.recipe.neighbours:
        scan = scan_of(anatomy, image, limits)
        for part in np.array_split(np.arange(count), -(-count // _PLANES_A_COPY)):
            implanted, voxels = implant_in(anatomy, scan, rng)
            for view in scan.views(settings.views):
                planes = encoder.planes(implanted, view)
                positions = planes.positions
                if view == "axial":
                    positions = np.intersect1d(positions, scan.positions[scan.surrounded])
                for plane in map(planes.cut, rng.permutation(positions)[: len(part)]):
                    if len(plane.places):
                        yield Sample(image.patient, view, plane, planes.labels(voxels, plane))
        return
    indices = rng.permutation(image.grid.shape[0]).tolist()
    scans = ((index, scan_of(anatomy, image, limits, [index])) for index in indices)
    # Only the slices that are drawn are implanted in. A single picture is used again, with other implants.
    for index, scan in islice(cycle(pair for pair in scans if pair[1].organ.any()), count):

        def in_colour(_: int, grey: np.ndarray, index: int = index) -> np.ndarray:
            return repainted(image, index, limits, grey, rng)

        implanted, voxels = implant_in(anatomy, scan, rng)
        planes = encoder.planes(implanted, "axial", in_colour if image.channels else None)
        for plane in planes:
            yield Sample(image.patient, "axial", plane, planes.labels(voxels, plane))


def by_image(work: Callable[[Image], Iterable[T]], images: Sequence[Image], description: str) -> list[T]:
    """All that `work` gives for the `images`, in their order. Implanting in a volume keeps one core busy."""
    with ThreadPoolExecutor(min(torch.get_num_threads(), _MOST_SCANS_AT_ONCE)) as pool:
        parts = pool.map(lambda image: list(work(image)), images)
        return [one for part in progress(parts, description, len(images)) for one in part]


def generator_of(image: Image, seed: int) -> np.random.Generator:
    return np.random.default_rng([seed, *bytes.fromhex(image.checksum)])


def encode_samples(samples: Sequence[Sample], encoder: CanvasEncoder, blocks: Sequence[int]) -> Examples:
    with workers(encoder.side_by_side) as pool:
        encoded = pool.map(lambda sample: encoder.tokens(sample.plane, blocks), samples)
        tokens = list(progress(encoded, "embedding implants", len(samples)))
    labels = [sample.labels for sample in samples]
    patients = [sample.patient for sample in samples for _ in range(len(sample.labels))]
    return Examples(torch.cat(tokens), torch.cat(labels), np.array(patients))
