"""The small network that tells implants from healthy tissue in frozen tokens."""

import threading
from collections.abc import Mapping
from typing import Self

import torch
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits

from lesionprobe.base.hardware import has_bfloat16
from lesionprobe.base.jobs import progress
from lesionprobe.detection.settings import ProbeSettings

_BATCH = 512
_LEAST_STEPS = 200  # so that a small cohort's probe converges too
_SEEDING = threading.Lock()  # All threads share torch's generator.


class Probe(nn.Module):
    """From tokens (n, features) to logits (n, outputs)."""

    mean: torch.Tensor
    scale: torch.Tensor

    def __init__(self, features: int, hidden: int, outputs: int) -> None:
        super().__init__()
        self.hidden = hidden
        self.register_buffer("mean", torch.zeros(features))
        self.register_buffer("scale", torch.ones(features))
        inner = [nn.Linear(features, hidden), nn.GELU()] if hidden else []
        self.layers = nn.Sequential(*inner, nn.Linear(hidden or features, outputs))

    @classmethod
    def of(cls, state: Mapping[str, torch.Tensor]) -> Self:
        """From a `state_dict`, whose shapes give the sizes."""
        *hidden, outputs = (len(state[key]) for key in sorted(state) if key.endswith(".bias"))
        probe = cls(len(state["mean"]), sum(hidden), outputs)
        probe.load_state_dict(state)
        return probe.eval().requires_grad_(False)

    def as_linear(self) -> list[float]:
        """The weights, and last the bias, of a logistic regression with one output, on tokens as they are."""
        weights = self.layers[0].get_parameter("weight")[0] / self.scale
        return [*weights.tolist(), float(self.layers[0].get_parameter("bias") - weights @ self.mean)]

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        return self.layers((tokens.flatten(1).float() - self.mean) / self.scale)


def fit_probe(
    tokens: torch.Tensor, labels: torch.Tensor, rows: torch.Tensor, settings: ProbeSettings, seed: int
) -> Probe:
    """On the `rows` of float16 `tokens` (n, …) and bool `labels` (n, outputs)."""
    epochs = max(settings.epochs, -(-_LEAST_STEPS // -(-len(rows) // _BATCH)))
    with _SEEDING, torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        probe = Probe(tokens[0].numel(), settings.hidden, labels.shape[1])
        sample = tokens[rows[torch.randperm(len(rows))[:8192]]].flatten(1).float()
        probe.mean[:], probe.scale[:] = sample.mean(dim=0), sample.std(dim=0) + 1e-3
        probe.layers[-1].get_parameter("bias").data[:] = labels[rows].float().mean().logit(1e-4)
        batches = [batch for _ in range(epochs) for batch in rows[torch.randperm(len(rows))].split(_BATCH)]
    rate = 3e-3 if settings.hidden else 0.2 / len(probe.mean) ** 0.5
    optimiser = torch.optim.AdamW(probe.parameters(), weight_decay=0.1, fused=True)
    reduced = has_bfloat16(tokens.device)
    for step, batch in enumerate(progress(batches, "fitting a probe")):
        optimiser.param_groups[0]["lr"] = rate * min((step + 1) / 30, 1 - step / len(batches))
        with torch.autocast("cpu", torch.bfloat16, reduced):
            logits = probe(tokens[batch])
        optimiser.zero_grad()
        binary_cross_entropy_with_logits(logits.float(), labels[batch].float()).backward()
        optimiser.step()
    return probe.eval().requires_grad_(False)
