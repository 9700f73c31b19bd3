"""The encoded patients of one partition."""

from dataclasses import dataclass
from typing import Self

import numpy as np

SIDE = 7  # Tokens along each axis of a latent.
REGIONS = ("core", "bed", "ring", "outside", "grid")
UNCOVERED = "coverage check: its registered lesion leaves the cube around the first visit's"


@dataclass(frozen=True)
class Cohort:
    """Arrays have a row per course, which is three visits, and spatial axes z, y, x.

    Attributes:
        patients: (n,) whose course it is. A real patient has one, and a semi-synthetic one may have several.
        history: (n, 2, channels, 7, 7, 7), the latents of the first two visits.
        target: (n, channels, 7, 7, 7), the latent of the last.
        regions: (n, 5, 7, 7, 7), each token's share in each of `REGIONS`.
        context: (n, values): days from the second visit to the last, from the first to the second,
        covariates.
    """

    patients: np.ndarray
    history: np.ndarray
    target: np.ndarray
    regions: np.ndarray
    context: np.ndarray

    def __len__(self) -> int:
        return len(self.patients)

    @property
    def support(self) -> np.ndarray:
        """(n, 2, 7, 7, 7): core and ring."""
        return self.regions[:, [REGIONS.index("core"), REGIONS.index("ring")]]

    def take(self, rows: np.ndarray | slice) -> Self:
        return type(self)(**{name: values[rows] for name, values in vars(self).items()})

    def joined(self, other: Self) -> Self:
        return type(self)(
            **{name: np.concatenate([own, vars(other)[name]]) for name, own in vars(self).items()}
        )

    @property
    def owners(self) -> np.ndarray:
        """(n,) the number of each course's patient, in the order in which they first appear."""
        numbers = {name: number for number, name in enumerate(dict.fromkeys(self.patients.tolist()))}
        return np.array([numbers[name] for name in self.patients.tolist()])
