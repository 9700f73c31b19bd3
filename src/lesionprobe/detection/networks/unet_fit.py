"""Train a 3D network on cubes about lesions, and about what it mistakes for them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import torch
from scipy import ndimage
from torch.nn import functional

from lesionprobe.base.jobs import progress
from lesionprobe.detection.networks.batches import SIZE, Batch, Batches, Painter, Place
from lesionprobe.detection.networks.unet import Network
from lesionprobe.detection.networks.volume_samples import VolumeSample, free_cells, highest
from lesionprobe.detection.networks.voxels import Scale

_MINED_AT = (0.2, 0.4, 0.65)  # shares of the training
_MINED_VOXELS = 110_000_000  # about six chests at 1 mm
_OUTLINE_WEIGHT = 0.03
_RATE, _KERNEL_RATE, _DECAY = 6e-3, 0.012, 0.05


def fit_network(
    scans: Sequence[VolumeSample],
    real: Sequence[VolumeSample],
    scale: Scale,
    crops: int,
    seed: int,
    paint: Painter | None = None,
    ceiling: float = 1.6,
) -> Network:
    """On about that many `crops`, as `Batches` draws them, and on the samples' device."""
    batches, steps = Batches(scans, real, scale, paint, ceiling, seed), -(-crops // SIZE)
    network = Network(deep=not scale.mirrored).seeded(seed).to(scans[0].voxels.device)
    kernels, others = (
        [own for own in network.parameters() if (own.ndim > 1 and len(own) > 1) == wanted]
        for wanted in (True, False)
    )
    momenta, optimiser = (
        list(map(torch.zeros_like, kernels)),
        torch.optim.AdamW(others, weight_decay=_DECAY, fused=True),
    )
    for step in progress(range(steps), f"network at {scale.voxel_mm:g} mm"):
        if step in [round(share * steps) for share in _MINED_AT if share * steps > 50]:
            _mine(network.eval(), scans, scale, batches)
        batch, pace = next(batches), min((step + 1) / 20, 1 - step / steps)
        network.zero_grad()
        _loss(network.train()(batch.voxels), batch, scale).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1, foreach=True)
        optimiser.param_groups[0]["lr"] = _RATE * pace
        optimiser.step()
        _muon_step(kernels, momenta, _KERNEL_RATE * pace)
    return network.eval().requires_grad_(False)


@torch.no_grad()
def _muon_step(kernels: Iterable[torch.Tensor], momenta: Iterable[torch.Tensor], rate: float) -> None:
    """Jordan et al.'s Muon, which evens out a step's singular values. In a short fit it is far ahead of Adam.

    Torch's own takes only matrices, and computes in bfloat16, which many processors lack.
    """
    for kernel, momentum in zip(kernels, momenta, strict=True):
        assert kernel.grad is not None
        move = functional.normalize(kernel.grad.lerp(momentum.lerp_(kernel.grad, 0.1), 0.9).flatten(), dim=0)
        move = move.view(len(kernel), -1)
        for _ in range(4):
            gram = move @ move.T
            move = move.addmm(gram.addmm(gram, gram, beta=-4.775, alpha=2.0315), move, beta=3.4445)
        kernel.mul_(1 - rate * _DECAY).sub_(move.view(kernel.shape), alpha=rate)


def _mine(network: Network, scans: Sequence[VolumeSample], scale: Scale, batches: Batches) -> None:
    """Give the `batches` the network's false alarms so far, in as many of the scans as there is time for.

    In a scan without labels the surest may be real lesions, so until the next time they do not count.
    """
    batches.alarms, voxels = [], 0
    for number in batches.rng.permutation(len(scans)).tolist():
        scan = scans[number]
        logits = network.logits(scan.voxels[0], free_cells(scan.cells[None])[0, 0]).cpu().numpy()
        places = highest(logits, -9, 5)[: scale.alarms]
        spared = places[: 0 if scan.known else min(scale.spared, len(places) // 4)]
        parts = ndimage.label(ndimage.maximum_filter(logits > 0, 3))[0]
        counts = ~np.isin(parts, parts[*spared.T]) | (parts == 0)
        batches.alarms += [Place(number, 2 * at + 1) for at in places[len(spared) :] if counts[*at]]
        counted = scan.cells[1] * torch.from_numpy(counts).to(scan.cells.device)
        batches.samples[number] = replace(scan, cells=torch.stack([scan.cells[0], counted]))
        if (voxels := voxels + scan.voxels.numel()) >= _MINED_VOXELS:
            break


def _loss(logits: torch.Tensor, batch: Batch, scale: Scale) -> torch.Tensor:
    """A candidate scores its highest cell, so that cell counts most: in a lesion, and in what is free."""

    def top(cells: torch.Tensor) -> torch.Tensor:
        return (2 * torch.where(cells, logits, -30)).flatten(1).logsumexp(dim=1) / 2

    shares, free, cube = batch.cells[:, :1], free_cells(batch.cells), (1, 2, 3, 4)
    inside, own = shares > 0.15, shares >= (shares.amax(cube, keepdim=True) / 2).clamp(0.05, 0.2)
    # A small lesion counts more than its few cells would, but a mass must be outlined whole.
    weights = (4 * (shares.sum(cube).clamp(min=1) / 8) ** -0.67).clamp(min=scale.least_weight) * batch.weights
    weights = torch.where(inside, weights.view(-1, 1, 1, 1, 1), (batch.cells[:, 1:] + 3 * free) / 4)
    target = (1.5 * shares).clamp(max=1) * inside
    outline = functional.binary_cross_entropy_with_logits(logits, target, weights, reduction="sum")
    missed = functional.softplus(-top(own)) @ (batch.weights * own.flatten(1).any(dim=1))
    return (_OUTLINE_WEIGHT * outline + missed + functional.softplus(top(free)).sum()) / len(logits)
