"""Searches one leaf: a rounded product picks the rows that may be near, and only those are measured."""

import numpy as np
import torch

from lesionprobe.base.spans import spans
from lesionprobe.scoring.search.products import UNDERFLOW, Product, roundoff, sum_error

# A row matters only if it may be this much nearer than the k-th so far, so duplicates are skipped.
NEARER = 1 - 4e-5
PAIR_TILE = 128


class Screen:
    """A leaf's `rows`, (size, width), in float32 or float64, with group codes `groups`, (size,)."""

    def __init__(
        self, rows: torch.Tensor, groups: np.ndarray | None, dtype: torch.dtype, product: Product
    ) -> None:
        self.rows, self.groups, self.product = rows, groups, product
        # Rounding errors grow with the rows' lengths, which are far smaller about the leaf's own centre.
        self.centre = rows.mean(0)
        centred = (rows - self.centre).float()
        self.lengths = torch.linalg.vector_norm(centred, dim=1)
        self.rounded = centred.mul_(-2).to(dtype)
        # A squared distance is off by at most `own * (q² + b²) + cross * q * b`, for lengths q and b.
        self.own = sum_error(rows.shape[1])
        self.cross = 2.1 * self.own + 6.1 * roundoff(dtype)

    def update(
        self, best: np.ndarray, queries: torch.Tensor, groups: np.ndarray | None, chosen: np.ndarray
    ) -> None:
        """Merge the distances from `queries[chosen]` into `best`, (queries, k), whose rows stay ascending."""
        k = best.shape[1]
        lower, lengths = self._lower_bounds(queries, chosen)
        limit = (best[chosen, -1] * NEARER) ** 2 - lengths**2 * (1 - self.own) + UNDERFLOW
        near = np.flatnonzero(lower.amin(1).numpy() < limit)
        chosen, lengths, bounds = chosen[near], lengths[near], lower.numpy()[near]
        if groups is not None:
            bounds[groups[chosen, None] == self.groups] = np.inf
        keep = bounds < limit[near, None]
        crowded = np.flatnonzero(keep.sum(1, dtype=np.int16) > 2 * k)
        if len(crowded):
            keep[crowded] &= self._may_be_nearest(bounds[crowded], lengths[crowded], k)
        query, row = np.divmod(np.flatnonzero(keep), len(self.rows))
        # Packed to the left, so that the sort is short.
        place = k + np.arange(len(query)) - np.searchsorted(query, np.arange(len(chosen)))[query]
        merged = np.full((len(chosen), place.max(initial=k) + 1), np.inf, np.float32)
        merged[:, :k] = best[chosen]
        merged[query, place] = self._measure(queries, chosen[query], row)
        merged.sort(1)
        best[chosen] = merged[:, :k]

    def _lower_bounds(self, queries: torch.Tensor, chosen: np.ndarray) -> tuple[torch.Tensor, np.ndarray]:
        """Bounds of the squared distances less the query's own term, (chosen, size), and its length."""
        n = len(chosen)
        # Each new shape of product takes a millisecond to compile, so only a few are used.
        padded = torch.from_numpy(np.resize(chosen, n + -n % 16))
        centred = queries.index_select(0, padded).sub_(self.centre).float()
        lengths = torch.linalg.vector_norm(centred[:n], dim=1)
        lower = self.product(centred.to(self.rounded.dtype), self.rounded)[:n].float()
        lower.add_(self.lengths.square(), alpha=1 - self.own)
        return lower.addcmul_(lengths[:, None], self.lengths, value=-self.cross), lengths.numpy()

    def _may_be_nearest(self, lower: np.ndarray, lengths: np.ndarray, k: int) -> np.ndarray:
        """False, in (n, size), where k other rows of the leaf are certainly nearer."""
        of_rows = self.lengths.numpy()
        upper = np.outer(2 * self.cross * lengths, of_rows)
        upper += 2 * self.own * of_rows**2
        upper += lower
        upper.partition(k - 1, axis=1)
        return lower <= (upper[:, k - 1] + 2 * self.own * lengths**2 + UNDERFLOW)[:, None]

    def _measure(self, queries: torch.Tensor, query: np.ndarray, row: np.ndarray) -> np.ndarray:
        """Distances, (pairs,), between `queries[query]` and `rows[row]`, from their differences."""
        distances = np.empty(len(query), np.float32)
        for span in spans(len(query), PAIR_TILE):
            gaps = queries.index_select(0, torch.from_numpy(query[span]))
            gaps.sub_(self.rows.index_select(0, torch.from_numpy(row[span])))
            found = torch.linalg.vector_norm(gaps, dim=1).numpy()
            if found.min() < UNDERFLOW**0.5:
                found = torch.linalg.vector_norm(gaps.double(), dim=1).numpy()
            distances[span] = found
        return distances
