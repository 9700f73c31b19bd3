"""The encoded patients of one partition."""

from dataclasses import dataclass
from typing import Self

import numpy as np

SIDE = 7  # Tokens along each axis of a latent.
REGIONS = ("core", "bed", "ring", "outside", "grid")


@dataclass(frozen=True)
class Cohort:
    """Arrays have a row per patient, and spatial axes z, y, x.

    Attributes:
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
