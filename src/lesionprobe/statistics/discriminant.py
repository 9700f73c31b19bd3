"""Fisher's linear discriminant, from sums that can be added up over parts of a cohort."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg


@dataclass(frozen=True)
class ClassSums:
    """Of rows in classes: `counts` (classes,), `sums` (classes, width) and Σ xxᵀ, (width, width)."""

    counts: np.ndarray
    sums: np.ndarray
    products: np.ndarray

    @classmethod
    def of(cls, rows: np.ndarray, classes: np.ndarray, count: int) -> Self:
        """`rows` are float32 (n, width), and should lie around 0 so that their sums keep their digits."""
        members = classes == np.arange(count)[:, None]
        sums = members.astype(np.float32) @ rows
        return cls(members.sum(axis=1), sums.astype(float), (rows.T @ rows).astype(float))

    def __add__(self, other: "ClassSums") -> "ClassSums":
        return ClassSums(self.counts + other.counts, self.sums + other.sums, self.products + other.products)

    @property
    def means(self) -> np.ndarray:
        return self.sums / np.maximum(self.counts, 1)[:, None]

    @property
    def covariance(self) -> np.ndarray:
        """Within classes, pooled."""
        return (self.products - self.sums.T @ self.means) / self.counts.sum()

    def weights(self, shrinkage: float) -> np.ndarray:
        """(width, classes): each class's mean over the covariance, which is shrunk towards a sphere."""
        covariance = self.covariance
        sphere = max(covariance.trace() / len(covariance), 1e-12) * np.eye(len(covariance))
        shrunk = (1 - shrinkage) * covariance + shrinkage * sphere
        return linalg.cho_solve(linalg.cho_factor(shrunk), self.means.T)

    def classify(self, rows: np.ndarray, shrinkage: float) -> np.ndarray:
        """The likeliest class of each row, (n,)."""
        weights = self.weights(shrinkage)
        with np.errstate(divide="ignore"):
            offsets = np.log(self.counts) - (self.means.T * weights).sum(axis=0) / 2
        return (rows @ weights.astype(np.float32) + offsets).argmax(axis=1)
