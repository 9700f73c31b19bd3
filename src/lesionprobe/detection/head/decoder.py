"""The small network that turns a slice's reduced tokens into the logits of its cells, and its training."""

import threading
from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from lesionprobe.base.hardware import has_bfloat16, pick_device
from lesionprobe.base.jobs import progress
from lesionprobe.base.spans import spans
from lesionprobe.detection.features import Features, Labelled, enlarged, in_cells
from lesionprobe.detection.probe.planes import CELLS, FLOOR

_INPUTS = ("tokens", "seen", "pixels", "first")
_HIDDEN, _FINE = 48, 12
_AROUND = 7  # patches: the side of the window in which a lesion is compared with its surroundings
_BATCH = 8
_WITH_LESION = 0.6  # of a batch
_DROPPED, _SHIFT = 0.2, 0.3  # In training, components are dropped, and shifted as by another scanner.
_RARE = -3.0  # the logit at which training starts
_SEEDING = threading.Lock()


class Decoder(nn.Module):
    """A convolutional network that sees each token, its neighbours and the pixels.

    With `adds`, its logits are a correction to those of the first probe, and start at 0.
    """

    adds: torch.Tensor

    def __init__(self, width: int, adds: bool = False) -> None:
        super().__init__()
        self.register_buffer("adds", torch.tensor(adds))
        self.entry = nn.Conv2d(width, _HIDDEN, 1)
        self.context = nn.ModuleList(nn.Conv2d(_HIDDEN, _HIDDEN, 3, 1, step, step) for step in (1, 2))
        self.edges = nn.Sequential(
            nn.Conv2d(_FINE + 4, _FINE, 3, padding=1), nn.GELU(), nn.Conv2d(_FINE, 1, 3, padding=1)
        )
        self.coarse = nn.Conv2d(_HIDDEN, _FINE, 1)
        with torch.no_grad():
            self.coarse.weight[0], self.coarse.get_parameter("bias")[0] = 0, 0 if adds else _RARE
        self.to(memory_format=torch.channels_last)

    @classmethod
    def of(cls, state: Mapping[str, torch.Tensor]) -> Self:
        """From a `state_dict`, whose shapes give the sizes."""
        decoder = cls(state["entry.weight"].shape[1])
        decoder.load_state_dict(state)
        return decoder.eval().requires_grad_(False)

    def forward(
        self,
        tokens: torch.Tensor,
        seen: torch.Tensor,
        pixels: torch.Tensor,
        first: torch.Tensor,
        noise: torch.Generator | None = None,
    ) -> torch.Tensor:
        """Logits (n, cells, cells) from n slices of the arrays of `Features`. `noise` is for training."""
        start = first.float()[:, None] * self.adds
        hidden = (tokens.float() if noise is None else self._disturbed(tokens, noise)).permute(0, 3, 1, 2)
        with torch.autocast(tokens.device.type, torch.bfloat16, has_bfloat16(tokens.device)):
            hidden = functional.gelu(self.entry(hidden)) * seen[:, None]
            for layer in self.context:
                hidden = hidden + functional.gelu(layer(hidden))
            hidden = self.coarse(hidden)
            logits = start + enlarged(hidden[:, :1].contiguous())
            hidden = enlarged(hidden.contiguous(memory_format=torch.channels_last))
            contrasts = _contrasts(pixels.float()[:, None], logits.detach().sigmoid(), seen[:, None])
            both = torch.cat([hidden.permute(0, 2, 3, 1), contrasts.to(hidden.dtype)], dim=3)
            return (logits + self.edges(both.permute(0, 3, 1, 2)))[:, 0]

    def _disturbed(self, tokens: torch.Tensor, noise: torch.Generator) -> torch.Tensor:
        features, shape = tokens.to(torch.float32, copy=True), (len(tokens), 1, 1, tokens.shape[-1])
        shifts, kept, rows = torch.randn(shape, generator=noise), 1 - _DROPPED, features.flatten(0, 2)
        variance = (rows - rows.mean(0)).square_().sum(0) / (len(rows) - 1)  # `std` takes far longer.
        features += variance.sqrt() * _SHIFT * shifts.to(tokens.device)
        return features.mul_(torch.empty(shape).bernoulli_(kept, generator=noise).to(tokens.device) / kept)

    @torch.no_grad()
    def logits(self, features: Features) -> torch.Tensor:
        """float32 (slices, cells, cells). Away from the organ they are the first probe's, or its floor."""
        found = features.first.float() if self.adds else torch.full(features.first.shape, FLOOR)
        rows = features.seen.any(dim=(1, 2)).nonzero()[:, 0]
        for part in (rows[span] for span in spans(len(rows), 16)):
            given = (getattr(features, name)[part].to(self.adds.device) for name in _INPUTS)
            own = self(*given).clamp(min=FLOOR).cpu()
            found[part] = torch.where(in_cells(features.seen[part]), own, found[part])
        return found


def fit_decoder(
    groups: Sequence[tuple[Sequence[Labelled], float]], adds: bool, steps: int, seed: int, device: str = "cpu"
) -> Decoder:
    """Each group of series fills its share of the batches. At least one slice must show the organ.

    Several threads may fit at once, and each gets what it would get alone.
    """
    slices, chances = _chances(groups)
    rng, noise = np.random.default_rng(seed), torch.Generator()
    with _SEEDING, torch.random.fork_rng(devices=[]):  # Layers start from torch's one global generator.
        torch.manual_seed(seed)
        decoder = Decoder(slices[0][0].features.tokens.shape[-1], adds)
        noise.set_state(torch.get_rng_state())
    decoder.to(chosen := pick_device(device))
    optimiser = torch.optim.AdamW(decoder.parameters(), weight_decay=0.05, fused=True)
    for step in progress(range(steps), "fitting a head"):
        rate = 5e-3 * min((step + 1) / 10, 1 - step / steps)
        optimiser.param_groups[0]["lr"] = rate
        drawn = [slices[number] for number in rng.choice(len(slices), _BATCH, p=chances)]
        arrays = [torch.stack([getattr(one.features, name)[at] for one, at in drawn]) for name in _INPUTS]
        arrays.append(torch.stack([one.target[at] for one, at in drawn]).float())
        # Mirroring the tokens' places teaches as much as encoding mirrored pictures, at no cost.
        *given, target = ((array.flip(2) if step % 2 else array).to(chosen) for array in arrays)
        optimiser.zero_grad()
        _loss(decoder(*given, noise), target, in_cells(given[1])).backward()
        optimiser.step()
    return decoder.eval().requires_grad_(False)


def _chances(
    groups: Sequence[tuple[Sequence[Labelled], float]],
) -> tuple[list[tuple[Labelled, int]], np.ndarray]:
    """Every slice that shows the organ, and its chance of being drawn."""
    slices, chances = [], []
    for members, share in groups:
        own = [
            (one, at) for one in members for at in one.features.seen.any(dim=(1, 2)).nonzero()[:, 0].tolist()
        ]
        lesion = np.array([one.target[at].max() > 0.25 for one, at in own], int)
        weights = (np.array([1 - _WITH_LESION, _WITH_LESION]) / np.bincount(lesion, minlength=2).clip(1))[
            lesion
        ]
        slices += own
        chances += list(share * weights / weights.sum())
    return slices, np.array(chances) / sum(chances)


def _loss(logits: torch.Tensor, target: torch.Tensor, seen: torch.Tensor) -> torch.Tensor:
    loss = functional.binary_cross_entropy_with_logits(logits, target, seen.float(), reduction="sum")
    loss = loss / seen.sum()
    found, target = logits.sigmoid() * seen, target * seen
    common, total = (found * target).sum(dim=(1, 2)), (found + target).sum(dim=(1, 2))
    # Dice over the batch counts outlines in healthy slices, and Dice by slice gives small lesions a say.
    lesion = target.sum(dim=(1, 2)) > 0
    by_slice = (2 * common / (total + 1))[lesion].sum() / lesion.sum().clamp(min=1)
    return loss + 1 - ((2 * common.sum() + 1) / (total.sum() + 1) + by_slice) / 2


def _contrasts(pixels: torch.Tensor, lesion: torch.Tensor, seen: torch.Tensor) -> torch.Tensor:
    """(n, cells, cells, 4): brightness, and how it differs from that of the nearby lesion and of the rest.

    Tokens say where a lesion is, and these let its edge follow the image at a finer scale.
    """
    patches, share = functional.avg_pool2d(pixels, CELLS), functional.avg_pool2d(lesion.float(), CELLS)
    differences = []
    for weights in (share**2, (1 - share) ** 2 * seen):
        total, count = (
            functional.avg_pool2d(own, _AROUND, 1, _AROUND // 2) for own in (patches * weights, weights)
        )
        differences.append(pixels - enlarged(total / (count + 1e-4)))
    inner, outer = differences
    return 8 * torch.stack([pixels / 2 - 0.2, inner, outer, outer.abs() - inner.abs()], dim=-1)[:, 0]
