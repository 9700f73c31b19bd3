"""The encoded patients of one partition."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from lesionprobe.base.errors import InputError

SIDE = 7  # Tokens along each axis of a latent.
REGIONS = ("core", "bed", "ring", "outside", "grid")
UNCOVERED = "coverage check: its registered lesion leaves the cube around the first visit's"


@dataclass(frozen=True)
class Cohort:
    """Arrays have a row per course, which is three visits, and spatial axes z, y, x.

    Those have 7 tokens each, but z has 1 for pictures.

    Attributes:
        patients: (n,) whose course it is. A real patient has one, and a semi-synthetic one may have several.
        history: (n, 2, channels, z, y, x), the latents of the first two visits.
        target: (n, channels, z, y, x), the latent of the last.
        regions: (n, 5, z, y, x), each token's share in each of `REGIONS`.
        context: (n, values): days from the second visit to the last, from the first to the second,
            covariates.
        strata: (n,) the name of each one's, or "".
        sizes: (n, 3) the lesion's volume in mm³ or its area in mm² at each visit, or NaN without a mask.
    """

    patients: np.ndarray
    history: np.ndarray
    target: np.ndarray
    regions: np.ndarray
    context: np.ndarray
    strata: np.ndarray = field(default_factory=lambda: np.empty(0))
    sizes: np.ndarray = field(default_factory=lambda: np.empty(0))

    def __post_init__(self) -> None:
        for name, blank in (("strata", np.full(len(self), "")), ("sizes", np.full((len(self), 3), np.nan))):
            if not len(getattr(self, name)):
                object.__setattr__(self, name, blank)

    def __len__(self) -> int:
        return len(self.patients)

    @property
    def support(self) -> np.ndarray:
        """(n, 2, z, y, x): core and ring."""
        return self.regions[:, [REGIONS.index("core"), REGIONS.index("ring")]]

    @property
    def days(self) -> np.ndarray:
        """(n, 3) of the visits, from the first."""
        return np.column_stack([np.zeros(len(self)), self.context[:, 1], self.context[:, :2].sum(axis=1)])

    def of_stratum(self, name: str) -> Self:
        if not (members := self.strata == name).any():
            raise InputError(f"No training patient is of the stratum {name!r}, so it has no Prior.")
        return self if members.all() else self.take(members)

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
