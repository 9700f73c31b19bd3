"""Train the correction on the baseline's held-out residuals, and keep it as safetensors."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch.nn.functional import smooth_l1_loss

from lesionprobe.base.errors import InputError
from lesionprobe.base.hardware import pick_device
from lesionprobe.base.jobs import log, progress
from lesionprobe.forecast.cohort import Cohort
from lesionprobe.forecast.model.network import Correction, gated
from lesionprobe.forecast.model.occlusion import occlusion

FORMAT_VERSION = 1
_OPTIMISER = "optimiser/"


@dataclass(frozen=True)
class TrainingSettings:
    width: int = 128
    blocks: int = 4
    epochs: int = 18
    batch: int = 4
    learning_rate: float = 1e-4
    weight_decay: float = 1e-4
    gradient_clip: float = 1.0
    shares: Sequence[float] = (0.5, 0.625, 0.75, 0.875, 1)


def occluded_loss(forecast: torch.Tensor, target: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
    """Smooth L1 under `weights` (batch, z, y, x), averaged within each weighted patient, then over those."""
    errors = (smooth_l1_loss(forecast, target, reduction="none").mean(dim=1) * weights).sum(dim=(1, 2, 3))
    totals = weights.sum(dim=(1, 2, 3))
    return (errors[totals > 0] / totals[totals > 0]).mean()


def train_correction(
    train: Cohort,
    baselines: np.ndarray,
    settings: TrainingSettings,
    seed: int,
    checkpoint: Path | None = None,
    device: str = "auto",
) -> Correction:
    """`baselines` are the patients' held-out forecasts. A `checkpoint` of this very training is continued."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        model = Correction(
            train.target.shape[1],
            train.context.shape[1],
            settings.width,
            settings.blocks,
            train.target.shape[2],
        )
    spread = train.context.std(axis=0)
    model.context_mean[:] = torch.tensor(train.context.mean(axis=0))
    model.context_scale[:] = torch.tensor(np.where(spread > 1e-6, spread, 1))
    model.to(pick_device(device))
    optimiser = torch.optim.AdamW(
        model.parameters(), settings.learning_rate, weight_decay=settings.weight_decay
    )
    identity = hashlib.sha256(repr((settings, seed)).encode())
    for values in (train.history, train.target, train.regions, train.context, baselines):
        identity.update(np.ascontiguousarray(values).data)
    done = (
        _resume(model, optimiser, checkpoint, identity.hexdigest())
        if checkpoint and checkpoint.exists()
        else 0
    )
    for epoch in progress(range(done, settings.epochs), "training epochs"):
        loss = _epoch(model, optimiser, train, baselines, settings, np.random.default_rng([seed, epoch]))
        log.info("epoch %d: loss %.6f", epoch + 1, loss)
        if checkpoint:
            moments = optimiser.state_dict()["state"]
            extra = {
                f"{_OPTIMISER}{number}/{name}": value
                for number in moments
                for name, value in moments[number].items()
            }
            save_correction(model, checkpoint, extra, identity=identity.hexdigest(), epochs=str(epoch + 1))
    return model.eval().requires_grad_(False)


def save_correction(
    model: Correction, path: str | Path, extra: dict[str, torch.Tensor] | None = None, **notes: str
) -> None:
    shape = [
        len(model.mask_token),
        len(model.context_mean),
        model.head.in_features,
        len(model.blocks),
        len(model.coordinates),
    ]
    partial = Path(f"{path}.partial")
    save_file(
        model.state_dict() | (extra or {}),
        partial,
        {"format_version": str(FORMAT_VERSION), "shape": json.dumps(shape), **notes},
    )
    partial.replace(path)


def load_correction(path: str | Path) -> Correction:
    model = Correction(*json.loads(_notes(path)["shape"]))
    model.load_state_dict(
        {key: value for key, value in load_file(path).items() if not key.startswith(_OPTIMISER)}
    )
    return model.eval().requires_grad_(False)


def _epoch(
    model: Correction,
    optimiser: torch.optim.Optimizer,
    train: Cohort,
    baselines: np.ndarray,
    settings: TrainingSettings,
    rng: np.random.Generator,
) -> float:
    losses, device = [], model.mask_token.device
    for rows in np.split(rng.permutation(len(train)), range(settings.batch, len(train), settings.batch)):
        batch = train.take(rows)
        arrays = batch.history, batch.support, batch.context, batch.target, baselines[rows]
        history, support, context, target, baseline = (
            torch.tensor(values, device=device).float() for values in arrays
        )
        hidden = torch.tensor(
            np.stack([occlusion(rng, rng.choice(settings.shares), target.shape[2]) for _ in rows]),
            device=device,
        )
        # A history of which nothing is hidden is judged on its whole core.
        weights = (hidden | ~hidden.any(dim=(1, 2, 3), keepdim=True)) * support[:, 0]
        if weights.any():
            loss = occluded_loss(
                gated(baseline, support[:, 0], model(history, support, context, hidden)), target, weights
            )
            optimiser.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(
                model.parameters(), settings.gradient_clip, error_if_nonfinite=True
            )
            optimiser.step()
            losses.append(loss.item())
    if not losses:
        raise InputError("No training patient has a lesion core on the latent grid.")
    return float(np.mean(losses))


def _resume(model: Correction, optimiser: torch.optim.Optimizer, checkpoint: Path, identity: str) -> int:
    """The number of epochs that are done."""
    notes = _notes(checkpoint)
    if notes["identity"] != identity:
        log.info("The checkpoint is of other data or settings, so training starts afresh.")
        return 0
    model.load_state_dict(load_correction(checkpoint).state_dict())
    state = optimiser.state_dict()
    for key, value in load_file(checkpoint).items():
        if key.startswith(_OPTIMISER):
            _, number, name = key.split("/")
            state["state"].setdefault(int(number), {})[name] = value
    optimiser.load_state_dict(state)
    log.info("Resuming after epoch %s.", notes["epochs"])
    return int(notes["epochs"])


def _notes(path: str | Path) -> dict[str, str]:
    with safe_open(path, "pt") as file:
        notes = file.metadata()
    if int(notes["format_version"]) > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {notes['format_version']}. Upgrade lesionprobe to read it."
        )
    return notes
