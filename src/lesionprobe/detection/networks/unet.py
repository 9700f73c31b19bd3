"""The small 3D network that tells a lesion from what only looks like one in a plane, such as a vessel."""

from collections.abc import Mapping
from typing import Self

import torch
from torch import nn
from torch.nn import functional

from lesionprobe.base.hardware import computing_in
from lesionprobe.detection.probe.planes import FLOOR

_RARE = -6.0  # the logit at which training starts


class Network(nn.Module):
    """A U-Net from voxels (n, 1, z, y, x), `windowed`, to the logits of their cells, of half the side.

    A logit depends on 30 voxels a side, or if it is `deep` on 46. That must not be far more than the cubes
    that it is trained on, or a whole scan shows it what it has never seen.
    """

    def __init__(self, width: int = 16, deep: bool = False) -> None:
        super().__init__()
        fine, middle, coarse = width, 2 * width, 3 * width
        self.down = nn.ModuleList(
            [
                nn.Sequential(_layer(1, fine, 4, 2), _layer(fine, fine)),
                nn.Sequential(_layer(fine, middle, 2, 2), *(_layer(middle, middle) for _ in range(2 - deep))),
                nn.Sequential(_layer(middle, coarse, 2, 2), *(_layer(coarse, coarse) for _ in range(deep))),
            ]
        )
        self.across = nn.ModuleList([nn.Conv3d(coarse, middle, 1), nn.Conv3d(middle, fine, 1)])
        self.up = nn.ModuleList([_layer(middle, middle, 3 if deep else 1), _layer(fine, fine, 1)])
        self.last = nn.Conv3d(fine, 1, 1)
        nn.init.constant_(self.last.get_parameter("bias"), _RARE)
        self.to(memory_format=torch.channels_last_3d)

    @classmethod
    def of(cls, state: Mapping[str, torch.Tensor]) -> Self:
        """From a `state_dict`, whose shapes give the sizes."""
        network = cls(state["last.weight"].shape[1], deep="down.2.1.0.weight" in state)
        network.load_state_dict(state)
        return network.eval().requires_grad_(False)

    def seeded(self, seed: int) -> Self:
        """With weights from its own generator. Folds are fitted side by side, and would share torch's."""
        generator = torch.Generator().manual_seed(seed)
        for layer in (own for own in self.modules() if isinstance(own, nn.Conv3d)):
            nn.init.kaiming_uniform_(layer.weight, 5**0.5, generator=generator)
        for bridge in self.across:
            nn.init.zeros_(bridge.get_parameter("bias"))
        return self

    def forward(self, voxels: torch.Tensor) -> torch.Tensor:
        levels, features = [], voxels - 0.15
        for block in self.down:
            features = block(features).contiguous(memory_format=torch.channels_last_3d)
            levels.append(features)
        for across, block, level in zip(self.across, self.up, levels[-2::-1], strict=True):
            features = block(level + functional.interpolate(across(features), scale_factor=2))
        return 3 * self.last(features) - 2 * _RARE

    @torch.no_grad()
    def logits(self, voxels: torch.Tensor, near: torch.Tensor) -> torch.Tensor:
        """float32 on the cells of a whole volume (z, y, x), and `FLOOR` where they are not `near`."""
        with computing_in(torch.float32, voxels.device):
            found = self(voxels[None, None].float())[0, 0]
        return torch.where(near, found.clamp(min=FLOOR), FLOOR)


def _layer(before: int, after: int, side: int = 3, stride: int = 1) -> nn.Module:
    convolution = nn.Conv3d(before, after, side, stride, (side - 1) // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm3d(after), nn.ReLU(inplace=True))
