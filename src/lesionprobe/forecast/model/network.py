"""The neural correction. Inside it, tensors are (batch, z, y, x, channels)."""

import math

import torch
from torch import nn

from lesionprobe.forecast.cohort import SIDE

Box = tuple[slice, slice, slice]
WHOLE: Box = (slice(0, SIDE),) * 3


def horizon_scale(days: torch.Tensor) -> torch.Tensor:
    """1 at 180 days."""
    return (torch.log1p(days / 30) / math.log(7)).clamp(max=3)


def gated(baseline: torch.Tensor, core: torch.Tensor, correction: torch.Tensor) -> torch.Tensor:
    """The forecast. `core` is (…, z, y, x), and the others (…, channels, z, y, x)."""
    gate = core.unsqueeze(-4)
    return torch.where(gate > 0, baseline + gate * correction, baseline)


class Correction(nn.Module):
    """R of `channels` latent channels, given `context` values, of which the first is the horizon in days.

    `depth` is the latent's tokens along z.
    """

    context_mean: torch.Tensor
    context_scale: torch.Tensor
    coordinates: torch.Tensor

    def __init__(
        self, channels: int, context: int, width: int = 128, blocks: int = 4, depth: int = SIDE
    ) -> None:
        super().__init__()
        self.mask_token = nn.Parameter(torch.zeros(channels))
        self.project_history = nn.Linear(2 * channels, width)
        self.project_place = nn.Linear(5, width, bias=False)
        self.embed_context = nn.Sequential(nn.Linear(context, width), nn.GELU())
        self.blocks = nn.ModuleList(_Block(width) for _ in range(blocks))
        self.norm = nn.LayerNorm(width)
        self.head = nn.Linear(width, channels)
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)
        self.register_buffer("context_mean", torch.zeros(context))
        self.register_buffer("context_scale", torch.ones(context))
        axes = torch.meshgrid([torch.linspace(-1, 1, side) for side in (depth, SIDE, SIDE)], indexing="ij")
        self.register_buffer("coordinates", torch.stack(axes, dim=-1), persistent=False)

    def forward(
        self, history: torch.Tensor, support: torch.Tensor, context: torch.Tensor, hidden: torch.Tensor
    ) -> torch.Tensor:
        """(batch, channels, z, y, x) from a batch of a `Cohort`'s arrays and of occlusion patterns."""
        return self.read_out(self.features(self.project(history), support, context, hidden), context)

    def project(self, history: torch.Tensor) -> torch.Tensor:
        """Token by token, so that tokens can be hidden afterwards and one projection serves all patterns."""
        return self.project_history(
            torch.cat([history[:, 1], history[:, 1] - history[:, 0]], dim=1).movedim(1, -1)
        )

    def features(
        self,
        projected: torch.Tensor,
        support: torch.Tensor,
        context: torch.Tensor,
        hidden: torch.Tensor,
        box: Box = WHOLE,
    ) -> torch.Tensor:
        """What the head reads, within `box`. All but `projected` may have a batch of one."""
        masked = self.project_history(torch.cat([self.mask_token, torch.zeros_like(self.mask_token)]))
        place = torch.cat(
            [support.movedim(1, -1), self.coordinates.expand(len(support), -1, -1, -1, -1)], dim=-1
        )
        condition = self.embed_context((context - self.context_mean) / self.context_scale)
        shape = self.coordinates.shape[:3]
        held = _grown(box, len(self.blocks), shape)
        state = torch.where(hidden[:, *held, None], masked, projected[:, *held]) + self.project_place(
            place[:, *held]
        )
        for number, block in enumerate(self.blocks, 1):
            # A block sees one token further, so only this much of its output can still reach the box.
            needed = _grown(box, len(self.blocks) - number, shape)
            state = block(
                state,
                condition,
                [slice(n.start - h.start, n.stop - h.start) for n, h in zip(needed, held, strict=True)],
            )
            held = needed
        return self.norm(state)

    def read_out(self, features: torch.Tensor, context: torch.Tensor) -> torch.Tensor:
        """It is affine, so features can be averaged first."""
        return (self.head(features) * horizon_scale(context[:, 0]).view(-1, 1, 1, 1, 1)).movedim(-1, 1)


class _Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.mix = nn.Conv3d(width, width, 3, padding=1, groups=width)
        self.norm = nn.LayerNorm(width, elementwise_affine=False)
        self.film = nn.Linear(width, 2 * width)
        self.mlp = nn.Sequential(nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width))

    def forward(self, state: torch.Tensor, condition: torch.Tensor, kept: list[slice]) -> torch.Tensor:
        mixed = self.mix(state.movedim(-1, 1)).movedim(1, -1)[:, *kept]
        gain, shift = self.film(condition)[:, None, None, None].chunk(2, dim=-1)
        return state[:, *kept] + self.mlp(torch.addcmul(shift, self.norm(mixed), 1 + gain))


def _grown(box: Box, tokens: int, shape: tuple[int, ...]) -> list[slice]:
    return [
        slice(max(side.start - tokens, 0), min(side.stop + tokens, end))
        for side, end in zip(box, shape, strict=True)
    ]
