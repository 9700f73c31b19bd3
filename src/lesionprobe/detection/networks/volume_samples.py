"""What a 3D network learns from: scans and outlined lesions on cubic voxels.

A *place* is (3,) along z, y and x, in voxels from a sample's corner.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Self, TypeVar

import numpy as np
import torch
from scipy import ndimage
from scipy.spatial.transform import Rotation
from torch.nn import functional

from lesionprobe.anatomy.checks import implant_in, masses_in
from lesionprobe.anatomy.protocol import Anatomy, WithCropImplants, WithMasses
from lesionprobe.anatomy.scans import Scan
from lesionprobe.anatomy.slices import Limits
from lesionprobe.detection.networks.voxels import COARSE, NODULE_SCALES, Box, Scale, resampled, windowed
from lesionprobe.imaging.images import Image

_AROUND = np.ones((3, 3, 3), bool)
_PLAIN = 1.6  # An implant that changes its voxels by this much, in quadrature, counts in full.
_DECOYS = 1 / 700  # for each cell of the box
_SITES = (2720, 960, 320)  # in the open organ, on its wall and on something bright in it
_NONE = np.empty((0, 3))
T = TypeVar("T", np.ndarray, torch.Tensor)


@dataclass(frozen=True)
class VolumeSample:
    """Its `voxels` (1, z, y, x) are float16 and `windowed`.

    Attributes:
        cells: float16 (2, z/2, y/2, x/2): the lesions' share of each, and whether it counts.
        lesions: the places (n, 3) of the lesions that it holds.
        plainness: (n,), from 0 for one that cannot be seen to 1.
        decoys: the healthy places that look most like blobs, such as the scan's own vessels.
        sites: places at which a fresh implant may be painted.
        known: whether its real lesions are known, and so count as no false alarm.
    """

    patient: str
    voxels: torch.Tensor
    cells: torch.Tensor
    thickness_mm: float
    lesions: np.ndarray = field(default_factory=_NONE.copy)
    plainness: np.ndarray = field(default_factory=lambda: np.empty(0))
    decoys: np.ndarray = field(default_factory=_NONE.copy)
    sites: np.ndarray = field(default_factory=_NONE.copy)
    known: bool = False

    @classmethod
    def of(
        cls,
        patient: str,
        thickness_mm: float,
        before: torch.Tensor,
        after: torch.Tensor,
        shares: torch.Tensor,
        near: torch.Tensor,
    ) -> Self:
        """From the voxels `before` and `after` implanting, and the implants' `shares` of the cells."""
        numbers, count = ndimage.label(shares > 0.15)
        change = np.bincount(numbers.ravel(), 8 * _cells(after - before).numpy().ravel() ** 2, count + 1)
        middles = [[side.start + side.stop for side in box] for box in ndimage.find_objects(numbers)]
        values, cells = _cells(after).numpy(), torch.stack([shares, near]).half()
        blobs = np.abs(ndimage.gaussian_filter(values, 0.8) - ndimage.gaussian_filter(values, 2))
        decoys = highest(blobs * free_cells(cells[None])[0, 0].numpy(), 0, 3)[: round(_DECOYS * blobs.size)]
        lesions = np.reshape(middles, (-1, 3))
        return cls(
            patient, after.half()[None], cells, thickness_mm, lesions, plainness(change[1:]), 2 * decoys + 1
        )

    def to(self, device: torch.device) -> Self:
        return replace(self, voxels=self.voxels.to(device), cells=self.cells.to(device))


def plainness(squared_change: T) -> T:
    """An implant that hardly shows would teach a network to call anything a lesion."""
    return (squared_change / _PLAIN**2).clip(max=1)


def free_cells(cells: torch.Tensor) -> torch.Tensor:
    """bool (n, 1, z, y, x) from `VolumeSample.cells` (n, 2, z, y, x): those that count, clear of lesions."""
    return (cells[:, 1:] > 0.5) & (_dilated(cells[:, :1].float(), 3) <= 0.15)


def highest(values: np.ndarray, least: float, apart: int) -> np.ndarray:
    """int (n, 3): the places above `least` that are the highest within a cube of side `apart`, best first."""
    places = np.argwhere((values > least) & (values == ndimage.maximum_filter(values, apart)))
    return places[np.argsort(-values[*places.T], kind="stable")]


def ceiling_of(anatomy: Anatomy) -> float:
    """The highest `windowed` value that its networks see."""
    return anatomy.ceiling if isinstance(anatomy, WithCropImplants) else 1.6


def scan_samples(
    patient: str, scan: Scan, anatomy: Anatomy, rng: np.random.Generator, lesions: np.ndarray | None = None
) -> Iterator[tuple[Scale, VolumeSample]]:
    """At each of the `NODULE_SCALES`: with sites for fresh implants, or else with the anatomy's usual ones.

    `lesions` are the real ones, if they are known, as bool upright squares. They do not count here.
    """
    implanted, voxels = (
        (scan, None) if isinstance(anatomy, WithCropImplants) else implant_in(anatomy, scan, rng)
    )
    for scale in NODULE_SCALES:
        box = Box.around(scan, scale)
        near, before = (
            box.near(scan),
            windowed(scan.window, box.voxels_of(scan, scan.values), ceiling_of(anatomy)),
        )
        if lesions is not None:
            near &= _dilated(box.cells_of(scan, lesions)[None], 5)[0] < 0.01
        after, shares, sites = before, torch.zeros(near.shape), _NONE
        if voxels is None:
            sites = _sites(
                _cells(before).numpy(), box.cells_of(scan, scan.organ).numpy() > 0.5, near.numpy(), rng
            )
        else:
            after = windowed(scan.window, box.voxels_of(scan, implanted.values), ceiling_of(anatomy))
            shares = box.cells_of(scan, voxels)
        sample = VolumeSample.of(patient, scan.thickness_mm, before, after, shares, near)
        yield scale, replace(sample, sites=sites, known=lesions is not None)


def lesion_samples(
    image: Image, outline: np.ndarray, window: Limits, ceiling: float
) -> Iterator[tuple[Scale, VolumeSample]]:
    """A box about each part of a bool `outline` (slices, rows, columns), at each of the `NODULE_SCALES`.

    It needs no organ, so the `image` may be a crop. A box ends where the image does.
    """
    grid = image.grid
    axes = [
        grid.positions,
        *(np.arange(count) * step for count, step in zip(grid.shape[1:], grid.spacing, strict=True)),
    ]
    for part in ndimage.find_objects(ndimage.label(outline, _AROUND)[0]):
        middle = np.array([axis[side][[0, -1]].mean() for axis, side in zip(axes, part, strict=True)])
        for scale in NODULE_SCALES:
            steps = (np.arange(2 * scale.crop) + 0.5 - scale.crop) * scale.voxel_mm
            new = [at + steps for at in middle]
            new = [own[(own >= axis[0]) & (own <= axis[-1])] for own, axis in zip(new, axes, strict=True)]
            new = [own[: len(own) // 2 * 2] for own in new]
            if min(map(len, new)) < 2:
                continue
            rows = np.flatnonzero(np.abs(axes[0] - middle[0]) <= steps[-1] + 2 * image.thickness_mm)
            old = [axes[0][rows], *axes[1:]]
            voxels = windowed(
                window, resampled(np.stack([image.read(row) for row in rows.tolist()]), old, new), ceiling
            )
            shares = _cells(resampled(outline[rows], old, new))
            place = (middle - [own[0] for own in new]) / scale.voxel_mm + 0.5
            cells = torch.stack([shares, torch.ones_like(shares)]).half()
            yield (
                scale,
                VolumeSample(
                    image.patient, voxels.half()[None], cells, image.thickness_mm, place[None], np.ones(1)
                ),
            )


def coarse_samples(
    patient: str, scan: Scan, anatomy: WithMasses, ceiling: float, count: int, rng: np.random.Generator
) -> Iterator[VolumeSample]:
    """With its masses. A scan has one heart and few hila, so each copy is bent into another body."""
    box = Box.around(scan, COARSE)
    near = box.near(scan).float()[None, None]
    both = [box.voxels_of(scan, own) for own in (scan.values, scan.organ)]
    stack = torch.stack([*both, functional.interpolate(near, scale_factor=2)[0, 0]])
    for _ in range(count):
        values, organ, around = _bent(stack, rng)
        implanted, shares = masses_in(anatomy, values.numpy(), organ.numpy() > 0.5, COARSE.voxel_mm, rng)
        before, after = (
            windowed(scan.window, own, ceiling) for own in (values, torch.from_numpy(implanted).float())
        )
        cells = _cells(torch.from_numpy(shares).float())
        yield VolumeSample.of(patient, scan.thickness_mm, before, after, cells, _cells(around) > 0.5)


def _sites(values: np.ndarray, organ: np.ndarray, near: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """From arrays on the cells. An implant can be seen only where the organ is dark."""
    by_wall = ndimage.maximum_filter(~organ & (values > 0.5), 3)
    kinds = values < 0.4, by_wall & (values < 0.5), ~by_wall & (values > 0.3) & (values < 0.65)
    found = (np.argwhere(kind & organ & near) for kind in kinds)
    drawn = [
        own[rng.integers(len(own), size=count)] for own, count in zip(found, _SITES, strict=True) if len(own)
    ]
    cells = np.concatenate([_NONE, *drawn])
    return 2 * (cells + rng.random(cells.shape))


def _bent(stack: torch.Tensor, rng: np.random.Generator) -> torch.Tensor:
    """(channels, z, y, x), turned, stretched and warped a little."""
    halves = np.array(stack.shape[:0:-1]) / 2
    matrix = Rotation.from_rotvec(rng.normal(0, 0.1, 3)).as_matrix() * rng.lognormal(0, 0.1, 3)
    moves = torch.from_numpy(np.c_[matrix * halves / halves[:, None], np.zeros(3)]).float()
    places = functional.affine_grid(moves[None], [1, *stack.shape], align_corners=False)
    warp = torch.from_numpy(rng.normal(0, 2.5, (1, 3, 6, 6, 6)) / halves[:, None, None, None]).float()
    places += functional.interpolate(warp, stack.shape[1:], mode="trilinear").permute(0, 2, 3, 4, 1)
    return functional.grid_sample(stack[None], places, padding_mode="border", align_corners=False)[0]


def _cells(voxels: torch.Tensor) -> torch.Tensor:
    return functional.avg_pool3d(voxels[None], 2)[0]


def _dilated(values: torch.Tensor, side: int) -> torch.Tensor:
    """The maximum in a cube, over the last three axes of values that are not negative."""
    values = functional.pad(values, [side // 2] * 6)
    for axis in (-1, -2, -3):
        count = values.shape[axis] - side + 1
        values = torch.stack([values.narrow(axis, start, count) for start in range(side)]).amax(dim=0)
    return values
