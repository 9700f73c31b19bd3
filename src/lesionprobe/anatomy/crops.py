"""Batches of cubes from a scan, as the 3D networks are trained on them, and random draws on their device."""

from typing import NamedTuple

import torch


class Crops(NamedTuple):
    """`values` (n, side, side, side) are on cubic voxels, with the scan's window from 0 to 1.

    Attributes:
        centres: (n, 3), where each one's lesion belongs, in mm from its middle along z, y and x.
        thickness_mm: (n,), of the slices that it was made from.
    """

    values: torch.Tensor
    centres: torch.Tensor
    thickness_mm: torch.Tensor
    voxel_mm: float


class Draws:
    """Seeded random tensors. A `uniform` one has a row for each crop."""

    def __init__(self, seed: int, device: torch.device) -> None:
        self._generator, self._device = torch.Generator(device).manual_seed(seed), device

    def uniform(self, count: int, low: float = 0, high: float = 1, columns: int = 1) -> torch.Tensor:
        return low + (high - low) * torch.rand(count, columns, generator=self._generator, device=self._device)

    def normal(self, *shape: int) -> torch.Tensor:
        return torch.randn(shape, generator=self._generator, device=self._device)


def blurred(cubes: torch.Tensor, *deviations: torch.Tensor) -> torch.Tensor:
    """(n, side, side, side), with Gaussians of the `deviations` (n, 1), in voxels, along z, y and x."""
    steps = torch.arange(cubes.shape[1], device=cubes.device)
    # Far weights would be denormal numbers, which a processor multiplies a hundred times more slowly.
    through, down, across = (
        (-((steps[:, None] - steps) ** 2) / (2 * own[..., None] ** 2 + 1e-6)).clamp(min=-12).softmax(dim=2)
        for own in deviations
    )
    planes = down[:, None] @ (cubes.flatten(1, 2) @ across.mT).view_as(cubes)
    return (through @ planes.flatten(2)).view_as(cubes)


def unit_noise(draws: Draws, cubes: torch.Tensor, *deviations: torch.Tensor) -> torch.Tensor:
    """(n, voxels) for `cubes`: `blurred` noise with a deviation of 1."""
    noise = blurred(draws.normal(*cubes.shape), *deviations).flatten(1)
    return noise / noise.std(dim=1, keepdim=True)
