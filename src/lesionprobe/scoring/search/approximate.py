"""Approximate search: FAISS proposes rows from their leading components, and those are measured in full."""

from concurrent.futures import Executor
from typing import Any

import numpy as np
import torch

from lesionprobe.base.spans import spans
from lesionprobe.scoring.search.axes import principal_axes
from lesionprobe.scoring.search.plain import PlainSearch
from lesionprobe.scoring.search.products import pick_product
from lesionprobe.scoring.search.rows import merge, widen

COMPONENTS = 128
PROBES = 8
SPARE_CANDIDATES = 12
PROJECT_TILE = 2048
MEASURE_VALUES = 1 << 18


class ApproximateSearch:
    """An inverted file over `bank`, (rows, width), with group codes `groups`, (rows,).

    Every distance that it gives is that of a real row, so it can only be too long.
    """

    batch_rows = 8192

    def __init__(self, bank: torch.Tensor, groups: np.ndarray | None, pool: Executor) -> None:
        import faiss  # Only this route needs it.

        self.faiss: Any = faiss
        self.bank, self.groups = bank, groups
        self.product = pick_product(torch.float32)
        self.centre, self.axes = principal_axes(bank, COMPONENTS)
        points = np.concatenate(list(pool.map(self._project, bank.split(self.batch_rows))))
        lists = round(1.4 * len(bank) ** 0.5)
        self.index = self.faiss.index_factory(len(self.axes), f"IVF{lists},SQ8")
        self.index.cp.niter, self.index.cp.min_points_per_centroid = 8, 1
        self.index.train(points[np.random.default_rng(0).permutation(len(points))[: 40 * lists]])
        self.index.add(points)

    def update(self, best: np.ndarray, queries: torch.Tensor, groups: np.ndarray | None) -> None:
        """Merge the distances from `queries`, (n, width), into `best`, (n, k), whose rows stay ascending."""
        self.faiss.omp_set_num_threads(torch.get_num_threads())
        k, points = best.shape[1], self._project(queries)
        rows = np.empty((len(points), 2 * k + SPARE_CANDIDATES), np.int64)
        for chosen, allowed in self._by_group(groups, len(points)):
            selector = None if allowed is None else self.faiss.IDSelectorBitmap(allowed)
            settings = self.faiss.SearchParametersIVF(nprobe=PROBES, sel=selector)
            rows[chosen] = self.index.search(points[chosen], rows.shape[1], params=settings)[1]
        found = self._measure(queries, rows)
        # Where the probed lists hold little but the query's own group, the whole bank is searched.
        short = np.flatnonzero(rows[:, k - 1] < 0).tolist()
        if short:
            exact = np.full((len(short), found.shape[1]), np.inf, np.float32)
            plain = PlainSearch(self.bank, self.groups, self.bank.device)
            plain.update(exact[:, :k], queries[short], None if groups is None else groups[short])
            found[short] = exact
        merge(best, found)

    def _by_group(self, groups: np.ndarray | None, count: int) -> list[tuple[np.ndarray, np.ndarray | None]]:
        """Sets of queries, each with a bitmap of the rows that it may meet, or None for all."""
        if groups is None or self.groups is None:
            return [(np.arange(count), None)]
        shared = np.intersect1d(groups, self.groups)
        return [(np.flatnonzero(~np.isin(groups, shared)), None)] + [
            (np.flatnonzero(groups == code), np.packbits(self.groups != code, bitorder="little"))
            for code in shared
        ]

    def _project(self, rows: torch.Tensor) -> np.ndarray:
        tiles = ((widen(rows[span]) - self.centre).float() for span in spans(len(rows), PROJECT_TILE))
        return torch.cat([self.product(tile, self.axes) for tile in tiles]).numpy()

    def _measure(self, queries: torch.Tensor, rows: np.ndarray) -> np.ndarray:
        """From each query to its `rows`, (n, candidates), by differences. Row −1 is infinitely far."""
        found, numbers = torch.empty(rows.shape), torch.from_numpy(rows.clip(0))
        for span in spans(len(rows), max(1, MEASURE_VALUES // (rows.shape[1] * queries.shape[1]))):
            gaps = widen(self.bank.index_select(0, numbers[span].flatten())).view(*numbers[span].shape, -1)
            found[span] = torch.linalg.vector_norm(gaps.sub_(queries[span, None]), dim=2)
        return np.where(rows < 0, np.inf, found.numpy())
