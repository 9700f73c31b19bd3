"""Tokens cut down to their leading components, so that a whole cohort's can be kept and learnt from."""

from typing import NamedTuple, Self

import torch

WIDTH = 128
_SAMPLE = 30_000


class Projection(NamedTuple):
    """`mean` and `scale` (features,) standardise a token, and `axes` (features, width) reduce it."""

    mean: torch.Tensor
    scale: torch.Tensor
    axes: torch.Tensor

    @classmethod
    def fit(cls, tokens: torch.Tensor) -> Self:
        """From (n, blocks, width). The components are whitened halfway, so that faint ones stay in play."""
        sample = tokens[:: -(-len(tokens) // _SAMPLE)].flatten(1).float()
        mean, scale = sample.mean(dim=0), sample.std(dim=0, correction=0) + 1e-3
        sample = (sample - mean) / scale
        variances, axes = torch.linalg.eigh((sample.T @ sample / len(sample)).double())
        variances, axes = variances.flip(0)[:WIDTH].clamp(min=1e-4), axes.flip(1)[:, :WIDTH]
        axes = axes / variances**0.25 / variances.sqrt().mean().sqrt()
        return cls(mean, scale, axes.float().contiguous())

    def standardise(self, tokens: torch.Tensor) -> torch.Tensor:
        """float32 (n, features), from (n, blocks, width)."""
        return (tokens.flatten(1).float() - self.mean) / self.scale
