"""Exact search on the CPU, which visits only the leaves that a query's sketch cannot rule out."""

from concurrent.futures import Executor

import numpy as np
import torch

from lesionprobe.base.spans import spans
from lesionprobe.scoring.search.leaves import LEAF_ROWS
from lesionprobe.scoring.search.products import pick_product
from lesionprobe.scoring.search.rows import widen
from lesionprobe.scoring.search.screen import NEARER, Screen
from lesionprobe.scoring.search.sketch import QUERY_TILE, Sketches

BOUNDS_PER_BATCH = 1 << 25
VISIT_TILE = 512
# In wider rows, a float32 sum of squares is not certain to keep the tolerance.
FLOAT32_WIDTH = 1536


class PrunedSearch:
    """An index of `bank`, (rows, width), with group codes `groups`, (rows,), that screens in `dtype`.

    `update` may run in several threads at once, and should be given at most `batch_rows` queries.
    """

    def __init__(
        self, bank: torch.Tensor, groups: np.ndarray | None, dtype: torch.dtype, pool: Executor
    ) -> None:
        self.bank, self.dtype, self.product = bank, dtype, pick_product(dtype)
        self.sketches = Sketches(bank, dtype, pool)
        self.order = self.sketches.order
        self.groups = None if groups is None else groups[self.order.numpy()]
        self.batch_rows = max(QUERY_TILE, BOUNDS_PER_BATCH // len(self.order))

    def update(self, best: np.ndarray, queries: torch.Tensor, groups: np.ndarray | None) -> None:
        """Merge the distances from `queries`, (n, width), into `best`, (n, k), whose rows stay ascending."""
        wide = self.bank.dtype == torch.float64 or queries.shape[1] > FLOAT32_WIDTH
        queries = queries.double() if wide else widen(queries)
        lower, first = self._lower_bounds(queries, groups)
        # The most promising leaf goes first, since a near k-th neighbour rules out most of the others.
        for leaf in np.unique(first).tolist():
            self._visit(leaf, best, queries, groups, np.flatnonzero(first == leaf))
        lower[first, np.arange(len(queries))] = np.inf
        for leaf, bounds in enumerate(lower):
            self._visit(leaf, best, queries, groups, np.flatnonzero(bounds < best[:, -1] * NEARER))

    def _lower_bounds(
        self, queries: torch.Tensor, groups: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """From each leaf to each query, (leaves, queries), and the leaf with the lowest, (queries,)."""
        lower = np.empty((len(self.order), len(queries)), np.float32)
        first = np.empty(len(queries), np.int64)
        for span in spans(len(queries), QUERY_TILE):
            # Counting a query's own group only weakens its bounds, so mixed tiles need no mask.
            skip = None
            if groups is not None and (groups[span] == groups[span.start]).all():
                skip = self.groups == groups[span.start]
            bounds = self.sketches.lower_bounds(queries[span], skip)
            lower[:, span], first[span] = bounds.clip(0), bounds.argmin(0)
        return lower, first

    def _visit(
        self,
        leaf: int,
        best: np.ndarray,
        queries: torch.Tensor,
        groups: np.ndarray | None,
        chosen: np.ndarray,
    ) -> None:
        if len(chosen) == 0:
            return
        size = min(LEAF_ROWS, len(self.bank) - leaf * LEAF_ROWS)
        rows = self.bank.index_select(0, self.order[leaf, :size]).to(queries.dtype)
        own = None if self.groups is None else self.groups[leaf, :size]
        screen = Screen(rows, own, self.dtype, self.product)
        for span in spans(len(chosen), VISIT_TILE):
            screen.update(best, queries, groups, chosen[span])
