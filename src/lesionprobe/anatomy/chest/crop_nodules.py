"""Paint a fresh nodule into each cube that a 3D network trains on.

Values are in the lung window, where air is 0 and water 0.71. Lengths are in mm.
"""

import math
from typing import NamedTuple

import torch
from torch.nn import functional

from lesionprobe.anatomy.crops import Crops, Draws, blurred, unit_noise

_GROUND_GLASS, _HOLLOW, _CALCIFIED = 0.2, 0.1, 0.08  # shares of those that are large, or small, enough
_SPIKES = 10


class _Kinds(NamedTuple):
    """The higher the `power`, the more of the `radii` are small. `starred` is the share with spikes."""

    radii: tuple[float, float]
    power: float
    stretch: float
    starred: float


_SMALL, _LARGE = _Kinds((1.65, 10), 1.3, 0.16, 0.4), _Kinds((2.5, 17), 0.8, 0.22, 0.5)


def implant_crops(crops: Crops, draws: Draws) -> tuple[torch.Tensor, torch.Tensor]:
    """The values with a nodule, and its bool voxels. One that lies mostly in the wall has none."""
    old, count, step = crops.values, len(crops.values), crops.voxel_mm
    kinds, thickness = _SMALL if step < 1.5 else _LARGE, crops.thickness_mm[:, None] / step
    radius = kinds.radii[0] * (kinds.radii[1] / kinds.radii[0]) ** draws.uniform(count) ** kinds.power
    axis = (torch.arange(old.shape[1], device=old.device) + 0.5 - old.shape[1] / 2) * step
    points = torch.cartesian_prod(axis, axis, axis).T - crops.centres[..., None]
    depth = _depth(points, radius, kinds, draws)
    # A slice is the mean of what lies within its thickness, and is then interpolated between its neighbours.
    spread, half = draws.uniform(count, 0.5, 0.75) / step, torch.full_like(radius, 0.5 / step)
    density = _density(points, depth, radius, step, draws).view_as(old)
    filled = blurred(density, thickness * draws.uniform(count, 0.4, 0.55), spread, spread).flatten(1)
    air = (8 * (0.66 - blurred(old, half, 1.4 * half, 1.4 * half))).clamp(0, 1)
    # It takes the place of air, so the wall stays as it is. It reaches just into that, or a seam would show.
    filled *= (4 * blurred(air, *[half + 0.4] * 3)).clamp(max=1).flatten(1)
    air = air.flatten(1)
    calcified = (draws.uniform(count) < _CALCIFIED) & (radius < 6)
    tissue = torch.where(calcified, draws.uniform(count, 0.85, 2), draws.uniform(count, 0.67, 0.78))
    grain = draws.uniform(count, 0.005, 0.025) * unit_noise(draws, old, 0.45 * thickness, half, half)
    new = old.flatten(1) + filled * (tissue - old.flatten(1)).clamp(min=-0.05)
    new += (filled * (2 - filled)).clamp(min=0).sqrt() * grain
    inside = depth > 0
    shows = (inside * air).sum(dim=1, keepdim=True) > inside.sum(dim=1, keepdim=True) / 2
    return torch.where(shows, new, old.flatten(1)).view_as(old), (inside & shows & (air > 0.02)).view_as(old)


def _depth(points: torch.Tensor, radius: torch.Tensor, kinds: _Kinds, draws: Draws) -> torch.Tensor:
    """(n, voxels): how far `points` (n, 3, voxels) lie below a lumpy surface, which may taper into spikes."""
    count = len(points)
    stretch = kinds.stretch * draws.normal(count, 3, 1).clamp(-2.2, 2.2)
    # Not by `linalg.qr`, whose first call on a GPU fails if two threads make it at once.
    first, other = draws.normal(2, count, 3)
    second = first.cross(other, dim=1)
    turned = functional.normalize(torch.stack([first, second, first.cross(second, dim=1)], dim=1), dim=2)
    points = (turned / (stretch - stretch.mean(dim=1, keepdim=True)).exp() / radius[..., None]) @ points
    distance = torch.hypot(torch.hypot(points[:, 0], points[:, 1]), points[:, 2])
    surface = (1 + draws.uniform(count, 0.03, kinds.stretch) * _waves(points, 1.8, draws)).clamp(0.5, 1.7)
    starred = ((draws.uniform(count) < kinds.starred) & (radius > 2.2)).nonzero()[:, 0]
    directions = functional.normalize(draws.normal(len(starred), _SPIKES, 3), dim=2)
    heights = draws.uniform(len(starred), 0, 2, _SPIKES)[..., None]
    widths = draws.uniform(len(starred), 0.12, 0.35, _SPIKES)[..., None]
    angles = (directions @ (points[starred] / (distance[starred, None] + 1e-3))).mul_(-2).add_(2)
    spikes = angles.clamp_(min=0).sqrt_().div_(-widths).exp_().mul_(heights).amax(dim=1)
    surface[starred] = 0.7 * surface[starred] + spikes
    return (surface - distance) * radius


def _density(
    points: torch.Tensor, depth: torch.Tensor, radius: torch.Tensor, step: float, draws: Draws
) -> torch.Tensor:
    """(n, voxels): the share of air that a solid, hollow, part-solid or ground-glass nodule replaces."""
    count = len(points)
    kind, edge = draws.uniform(count), draws.uniform(count, 0.4 * step**2, 1.6 + step)
    solid = (0.5 + depth / edge).clamp(0, 1) * draws.uniform(count, 0.7, 1.15).clamp(max=1)
    wall = 2 + draws.uniform(count) * (0.6 * radius - 2)
    solid *= (0.5 + torch.where((kind > 1 - _HOLLOW) & (radius > 5), wall, math.inf) - depth).clamp(0, 1)
    haze = (0.5 + depth / (radius * draws.uniform(count, 0.15, 0.6))).clamp(0, 1)
    haze *= draws.uniform(count, 0.15, 0.55) * (
        1 + draws.uniform(count, 0, 0.35) * _waves(points, 0.8, draws)
    )
    core = (0.5 + (depth - radius * draws.uniform(count, 0.25, 0.7)) / 1.5) * (draws.uniform(count) < 0.44)
    return torch.where((kind < _GROUND_GLASS) & (radius > 2.5), torch.maximum(haze, core).clamp(0, 1), solid)


def _waves(points: torch.Tensor, frequency: float, draws: Draws) -> torch.Tensor:
    """(n, voxels): a smooth random field with a deviation of 1."""
    phases = draws.uniform(len(points), 0, 2 * math.pi, 6)[..., None]
    return phases.baddbmm(frequency * draws.normal(len(points), 6, 3), points).cos_().sum(dim=1) / 3**0.5
