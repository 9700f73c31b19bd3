"""A logistic regression on a slice's cells, which Newton's method fits in a few steps.

A cell is described by its token, by the mean token around it, by its place, and by its own pixels.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import torch
from torch.nn import functional

from lesionprobe.base.spans import spans
from lesionprobe.detection.features import Features, Labelled, enlarged, in_cells
from lesionprobe.detection.probe.planes import CELLS, FLOOR

_AROUND, _CONTEXT = 5, 64  # the patches across a token's surroundings, and the components taken of them
_PENALTY = 0.01  # of the squared weights, for one lesion. It falls with the root of their number.
_MOST_STEPS = 25
_PIXEL_TERMS = 9


class Cells(NamedTuple):
    """Drawn from one series: `terms` (n, terms), their `target` (n,), and `weights` that sum to about 1."""

    terms: torch.Tensor
    target: torch.Tensor
    weights: torch.Tensor

    def weighted(self, factor: float) -> "Cells":
        return self._replace(weights=factor * self.weights)


@dataclass(frozen=True)
class Linear:
    """`scale` (width,) undoes the whitening of the tokens' components. The last of `weights` is the bias.

    With few examples, the components that vary most over a cohort are the ones to trust.
    """

    scale: torch.Tensor
    weights: torch.Tensor
    adds = False

    @classmethod
    def untrained(cls, variances: torch.Tensor) -> Self:
        """For a `Projection` with those variances."""
        scale = variances**0.25 * (variances.sqrt().mean() / variances.sum()).sqrt()
        return cls(scale, torch.zeros(len(scale) + min(len(scale), _CONTEXT) + 3 + _PIXEL_TERMS + 1))

    @classmethod
    def of(cls, state: Mapping[str, torch.Tensor]) -> Self:
        """From a `state_dict`. In a file of version 1 it was a 1 × 1 convolution of the tokens alone."""
        if "scale" in state:
            return cls(**state)
        by_token = state["coarse.weight"].flatten()
        blank = cls.untrained(torch.ones_like(by_token)).weights
        return cls(
            torch.ones_like(by_token), torch.cat([by_token, blank[len(by_token) : -1], state["coarse.bias"]])
        )

    def state_dict(self) -> Mapping[str, torch.Tensor]:
        return {"scale": self.scale, "weights": self.weights}

    def logits(self, features: Features) -> torch.Tensor:
        """float32 (slices, cells, cells), with the floor away from the organ."""
        found, (by_token, by_pixel) = torch.full(features.pixels.shape, FLOOR), self._halves()
        rows = features.seen.any(dim=(1, 2)).nonzero()[:, 0]
        for part in (rows[span] for span in spans(len(rows), 16)):
            coarse = enlarged((self._token_terms(features.tokens[part]) @ by_token)[:, None])[:, 0]
            own = (
                coarse
                + torch.einsum("ntrc,t->nrc", _pixel_terms(features, part), by_pixel)
                + self.weights[-1]
            )
            found[part] = torch.where(in_cells(features.seen[part]), own.clamp(min=FLOOR), FLOOR)
        return found

    def draw(self, series: Labelled, count: int, seed: int, emphasis: torch.Tensor | float = 1) -> Cells:
        """Most cells come from the lesions, their rims and this head's false alarms. Weights undo that.

        Each cell's share of lesion weighs `emphasis` times as much as the rest of it.
        """
        features, target = series.features, series.target.float()
        seen, near = in_cells(features.seen), in_cells(_near(target))
        kinds = [seen.float(), lesion := target * emphasis, near.float()]
        kinds += [self.logits(features).sigmoid() * (1 - target)] if self.weights.any() else []
        chances = sum(kind * seen / (kind * seen).sum().clamp(min=1e-9) for kind in kinds)
        summed = np.cumsum(np.asarray(chances).ravel(), dtype=float)
        steps = (np.arange(count) + np.random.default_rng(seed).random(count)) / count
        drawn = torch.from_numpy(np.searchsorted(summed, steps * summed[-1]))
        at, *place = torch.unravel_index(drawn, target.shape)
        where = (torch.stack(place[::-1], dim=1) + 0.5) / target.shape[1] * 2 - 1
        terms = []
        for row in at.unique()[:, None]:
            own, tokens = at == row, self._token_terms(features.tokens[row]).permute(0, 3, 1, 2)
            coarse = functional.grid_sample(tokens, where[own][None, None], "bilinear", "border", False)
            terms.append(
                torch.cat(
                    [coarse[0, :, 0], _pixel_terms(features, row)[0][:, place[0][own], place[1][own]]]
                ).T
            )
        weights = float(summed[-1]) / (torch.as_tensor(chances).flatten()[drawn] * count * seen.sum())
        ill, healthy = lesion.flatten()[drawn], 1 - target.flatten()[drawn]
        padded = functional.pad(torch.cat(terms), (0, 1), value=1)
        return Cells(padded, ill / (ill + healthy), weights * (ill + healthy))

    def refitted(self, series: Sequence[Cells]) -> "Linear":
        """Starting from these weights. At least one of the `series` must hold a lesion."""
        terms, target, weights = map(torch.cat, zip(*series, strict=True))
        lesions = sum(float(one.weights.sum()) for one in series if one.target.any())
        # By the lesions' own weight, so that small ones are penalised no more than large ones.
        weights, penalty = (
            weights / (weights @ target),
            torch.full_like(self.weights, _PENALTY / lesions**0.5),
        )
        found, penalty[-1] = self.weights.clone(), 1e-6
        if not found.any():
            found[-1] = (1 / weights.sum()).logit(1e-6)

        def loss(own: torch.Tensor) -> torch.Tensor:
            errors = functional.binary_cross_entropy_with_logits(
                terms @ own, target, weights, reduction="sum"
            )
            return errors + penalty @ own**2 / 2

        for _ in range(_MOST_STEPS):
            chances = (terms @ found).sigmoid()
            slope = (weights * (chances - target)) @ terms + penalty * found
            spread = terms * (weights * chances * (1 - chances) + 1e-12).sqrt()[:, None]
            step = torch.linalg.solve((spread.T @ spread + penalty.diag()).double(), slope.double()).float()
            before = loss(found)
            found = found - next(
                (part for part in (step / 2**n for n in range(8)) if loss(found - part) <= before), 0
            )
            if slope @ step < 1e-3 * before:
                break
        return Linear(self.scale, found)

    def _halves(self) -> tuple[torch.Tensor, torch.Tensor]:
        return self.weights[: -_PIXEL_TERMS - 1], self.weights[-_PIXEL_TERMS - 1 : -1]

    def _token_terms(self, tokens: torch.Tensor) -> torch.Tensor:
        """(n, grid, grid, terms). Left and right count alike."""
        tokens, steps = tokens.float() * self.scale, torch.linspace(-1, 1, tokens.shape[1])
        leading = tokens[..., :_CONTEXT].contiguous().permute(0, 3, 1, 2)
        around = functional.avg_pool2d(leading, _AROUND, 1, _AROUND // 2, count_include_pad=False)
        down, right = torch.meshgrid(steps, steps, indexing="ij")
        place = torch.stack([down, down**2, right**2], dim=-1).expand(len(tokens), -1, -1, -1)
        return torch.cat([tokens, 0.5 * around.permute(0, 2, 3, 1), 0.15 * place], dim=-1)


def _pixel_terms(features: Features, rows: torch.Tensor) -> torch.Tensor:
    """(n, terms, cells, cells): brightness and two hues, their squares, and their local contrast."""
    grey = features.pixels[rows].float()[:, None]
    own = torch.cat([2 * grey - 0.8, 2 * features.hues[rows].float() / (grey + 0.3)], dim=1)
    near = functional.avg_pool2d(functional.avg_pool2d(own, CELLS), _AROUND, 1, _AROUND // 2, False, False)
    return 0.3 * torch.cat([own, own**2, own - enlarged(near)], dim=1)


def _near(target: torch.Tensor) -> torch.Tensor:
    """bool (slices, grid, grid): the patches that hold a lesion, and those beside them."""
    return functional.max_pool2d(functional.max_pool2d(target, CELLS), 3, 1, 1) > 0
