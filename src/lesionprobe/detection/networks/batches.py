"""Draw the cubes that a 3D network trains on: about lesions, real or painted, and about what is none."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch.nn import functional

from lesionprobe.anatomy.crops import Crops, Draws, blurred, unit_noise
from lesionprobe.detection.networks.volume_samples import VolumeSample, plainness
from lesionprobe.detection.networks.voxels import Scale

SIZE = 16
_ALARMS = 6  # of the eight cubes without a lesion. The others are about decoys.
_MOST_REAL, _HALFWAY = 0.75, 50  # The share of real lesions, of which that many earn half.
_ZOOM = 0.2

Painter = Callable[[Crops, Draws], tuple[torch.Tensor, torch.Tensor]]


class Batch(NamedTuple):
    """`voxels` and `cells` are as in `VolumeSample`, with an axis in front.

    `weights` (n,) say how much the lesion of each cube counts, and are 0 for a cube that is not about one.
    """

    voxels: torch.Tensor
    cells: torch.Tensor
    weights: torch.Tensor


class Place(NamedTuple):
    """In the sample of that number."""

    sample: int
    at: np.ndarray


class Batches:
    """From `scans`, with any implants, and from samples about `real` lesions.

    Attributes:
        samples: the scans, and then the others.
        alarms: the places that the network has lately mistaken for lesions.
    """

    def __init__(
        self,
        scans: Sequence[VolumeSample],
        real: Sequence[VolumeSample],
        scale: Scale,
        paint: Painter | None,
        ceiling: float,
        seed: int,
    ) -> None:
        self.samples, self._scale, self._paint, self._ceiling = [*scans, *real], scale, paint, ceiling
        self.rng, self._draws = np.random.default_rng(seed), Draws(seed, scans[0].voxels.device)
        self._decoys, self._implants, self._sites = (
            [Place(number, at) for number, one in enumerate(scans) for at in getattr(one, kind)]
            for kind in ("decoys", "lesions", "sites")
        )
        chances = np.concatenate([one.plainness for one in scans]) + 1e-6
        self._chances, self.alarms = chances / chances.sum(), self._decoys
        self._real = [Place(number, one.lesions[0]) for number, one in enumerate(real, len(scans))]

    def __next__(self) -> Batch:
        real = self.rng.binomial(SIZE // 2, _MOST_REAL * len(self._real) / (len(self._real) + _HALFWAY))
        made = SIZE // 2 - real
        places = self._some(self._sites, made) or self._some(self._implants, made, self._chances)
        places += self._some(self._real, real) + self._some(self.alarms or self._decoys, _ALARMS)
        places += self._some(self._decoys, SIZE // 2 - _ALARMS)
        side = self._scale.crop
        offsets = self.rng.integers(-(side // 4), side // 4 + 1, (len(places), 3))
        voxels, cells = map(torch.cat, zip(*map(self._cut, places, offsets), strict=True))
        weights = (torch.arange(len(places), device=voxels.device) < SIZE // 2).float()
        if self._sites and made:
            assert self._paint
            thickness = voxels.new_tensor([self.samples[one.sample].thickness_mm for one in places[:made]])
            step, old = self._scale.voxel_mm, voxels[:made, 0]
            new, inside = self._paint(
                Crops(old, voxels.new_tensor(offsets[:made] * step), thickness, step), self._draws
            )
            new = new.clamp(0, self._ceiling)
            weights[:made] = plainness((new - old).square().flatten(1).sum(dim=1))
            voxels[:made, 0], cells[:made, 0] = new, functional.avg_pool3d(inside.float(), 2)
        return Batch(self._as_another_scanner(voxels[:, 0])[:, None], cells, weights)

    def _some(self, places: Sequence[Place], count: int, chances: np.ndarray | None = None) -> list[Place]:
        return [places[at] for at in self.rng.choice(len(places), count, p=chances)] if places else []

    def _cut(self, place: Place, offset: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
        """The voxels and cells of a cube in which the `place` lies at `offset` from the middle."""
        sample, side, matrix = self.samples[place.sample], self._scale.crop, np.eye(3)
        if self._scale.mirrored:
            angle = self.rng.uniform(0, 2 * np.pi)
            matrix[1:, 1:] = [[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]
            matrix *= self.rng.choice([-1, 1], 3) * np.exp(self.rng.uniform(-_ZOOM, _ZOOM))
        middle = place.at - matrix @ offset
        reach = np.abs(matrix).sum(axis=1) * side / 2 + 2
        low, high = middle - reach, middle + reach
        if self._real and len(sample.decoys) and self.rng.random() < 0.5:
            # A user's crop may end within the cube. If only lesions did, that edge would give them away.
            (other,) = self._some(self._real, 1)
            low = np.maximum(low, place.at - other.at)
            high = np.minimum(high, place.at - other.at + self.samples[other.sample].voxels.shape[1:])
        low = np.floor(low / 2).clip(0, np.array(sample.cells.shape[1:]) - 1).astype(int)
        high = np.ceil(high / 2).clip(low + 1, sample.cells.shape[1:]).astype(int)
        moves = np.c_[matrix * side / 2, middle - low - high] / (high - low)[:, None]
        return (
            _sampled(sample.voxels[:, *map(slice, 2 * low, 2 * high)], moves, side, "border"),
            _sampled(sample.cells[:, *map(slice, low, high)], moves, side // 2, "zeros"),
        )

    def _as_another_scanner(self, cubes: torch.Tensor) -> torch.Tensor:
        """With thicker slices, sharper or softer, with another contrast, and with grain or streaks."""
        count, step = len(cubes), self._scale.voxel_mm

        def uniform(low: float = 0, high: float = 1) -> torch.Tensor:
            return self._draws.uniform(count, low, high)

        thicker, none = uniform(0.5, 1.3) * (uniform() < 0.25) / step, cubes.new_zeros(count, 1)
        cubes = blurred(cubes, thicker, none, none)
        detail = (cubes - blurred(cubes, none, none + 0.8, none + 0.8)).flatten(1)
        # A coarse network sees little noise, and must still tell a mass from fat.
        gain, offset = 1 + uniform(-0.15, 0.15) / step**1.5, uniform(-0.06, 0.06) / step**1.5
        values = (cubes.flatten(1) + uniform(-1.5, 1.5) / step * detail) * gain + offset
        grain = unit_noise(
            self._draws, cubes, uniform(0.3, 1.2), *(0.3 + 2.5 * uniform() ** 3 for _ in range(2))
        )
        in_air = 1 - uniform(0, 0.7) * (1 - values / 0.75).clamp(0, 1)  # There is less noise than in tissue.
        return (
            (values + (0.12 * uniform() ** 3 + 0.02 * uniform()) / step * in_air * grain)
            .clamp(0, self._ceiling + 0.07)
            .view_as(cubes)
        )


def _sampled(block: torch.Tensor, moves: np.ndarray, side: int, padding: str) -> torch.Tensor:
    """(1, channels, side, side, side) from a `block` (channels, z, y, x), as `affine_grid` would have it.

    `moves` (3, 4) are in the order z, y, x, and turn only within a slice. So the slices can be sampled as the
    channels of a picture, which is several times as fast.
    """
    steps, count = (2 * np.arange(side) + 1) / side - 1, block.shape[1]
    grid = steps[:, None, None] * moves[:0:-1, 1] + steps[:, None] * moves[:0:-1, 2] + moves[:0:-1, 3]
    heights = (steps * moves[0, 0] + moves[0, 3] + 1) * count / 2 - 0.5
    heights = heights.clip(0, count - 1) if padding == "border" else heights
    through = np.maximum(1 - np.abs(heights[:, None] - np.arange(count)), 0)
    where, weights = (torch.from_numpy(own.astype(np.float32)).to(block.device) for own in (grid, through))
    planes = functional.grid_sample(
        block.float().flatten(0, 1)[None], where[None], padding_mode=padding, align_corners=False
    )
    return (weights @ planes.view(len(block), count, -1)).view(1, -1, side, side, side)
