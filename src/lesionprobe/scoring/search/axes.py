"""The directions in which a bank varies most."""

import torch

from lesionprobe.scoring.search.products import pick_product
from lesionprobe.scoring.search.rows import widen

SAMPLE_ROWS = 4096


def principal_axes(bank: torch.Tensor, count: int) -> tuple[torch.Tensor, torch.Tensor]:
    """The centre, (width,), and up to `count` orthonormal rows near the principal axes, the largest first."""
    generator, product = torch.Generator().manual_seed(0), pick_product(torch.float32)
    sample = widen(bank[torch.randperm(len(bank), generator=generator)[:SAMPLE_ROWS]])
    centre, width = sample.mean(0), sample.shape[1]
    sample = (sample - centre).float()
    sample /= sample.abs().max().clamp(min=1e-30)
    transposed = sample.T.contiguous()
    axes = torch.randn(min(count, width), width, generator=generator, dtype=torch.float32)
    for _ in range(3):
        axes = product(product(axes, sample), transposed)
        axes = torch.linalg.qr(axes.T.double()).Q.T.float().contiguous()
    return centre, axes
