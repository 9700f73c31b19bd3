"""Tiled brute force in float64, on any torch device."""

from collections.abc import Callable

import numpy as np
import torch

from lesionprobe.base.spans import spans
from lesionprobe.scoring.search.rows import merge

QUERY_ROWS = 2048
CPU_TILE_BYTES = 1 << 25


class PlainSearch:
    """Compares every query with every row of `bank`, (rows, width), whose group codes are `groups`, (rows,).

    Float64 throughout, so neither TF32 nor torch's matmul precision setting has any effect.
    """

    batch_rows = QUERY_ROWS

    def __init__(self, bank: torch.Tensor, groups: np.ndarray | None, device: torch.device) -> None:
        self.device = device
        tile_bytes = CPU_TILE_BYTES
        if device.type == "cuda":
            free, _ = torch.cuda.mem_get_info(device)
            tile_bytes = free // 16
            if bank.nbytes < free // 2:
                bank = bank.to(device)
        self.bank = bank
        self.groups = None if groups is None else torch.from_numpy(groups).to(device)
        self.tile_rows = max(1, tile_bytes // (8 * max(QUERY_ROWS, bank.shape[1])))
        # Without centring, a large common offset would cancel the digits that hold the distance.
        self.centre = bank[:: max(1, len(bank) // 64)].to(device).double().median(0).values

    def update(self, best: np.ndarray, queries: torch.Tensor, groups: np.ndarray | None) -> None:
        """Merge the distances from `queries`, (n, width), into `best`, (n, k), whose rows stay ascending."""
        k = best.shape[1]
        for span in spans(len(queries), QUERY_ROWS):
            tile = queries[span].to(self.device).double()
            codes = None if groups is None else torch.from_numpy(groups[span]).to(self.device)
            squares = self._least(tile, codes, k, self._by_product)
            # The product loses a distance that is tiny beside the query's length.
            floor = 1e-9 * tile.shape[1] * (tile - self.centre).square().sum(1)
            doubtful = ~(squares[:, 0] > floor)
            if doubtful.any():
                codes = None if codes is None else codes[doubtful]
                squares[doubtful] = self._least(tile[doubtful], codes, k, _by_difference)
            merge(best[span], squares.sqrt_().float().cpu().numpy())

    def _least(
        self,
        queries: torch.Tensor,
        groups: torch.Tensor | None,
        k: int,
        measure: Callable[[torch.Tensor, torch.Tensor], torch.Tensor],
    ) -> torch.Tensor:
        """The k least squared distances, (queries, k)."""
        best = queries.new_full((len(queries), k), torch.inf)
        for span in spans(len(self.bank), self.tile_rows):
            squares = measure(queries, self.bank[span].to(self.device).double())
            if groups is not None and self.groups is not None:
                squares.masked_fill_(groups[:, None] == self.groups[span], torch.inf)
            nearest = squares.topk(min(k, squares.shape[1]), largest=False).values
            best = torch.cat([best, nearest], 1).topk(k, largest=False).values
        return best

    def _by_product(self, queries: torch.Tensor, rows: torch.Tensor) -> torch.Tensor:
        queries, rows = queries - self.centre, rows - self.centre
        squares = torch.addmm(rows.square().sum(1), queries, rows.T, alpha=-2)
        return squares.add_(queries.square().sum(1, keepdim=True))


def _by_difference(queries: torch.Tensor, rows: torch.Tensor) -> torch.Tensor:
    return torch.cdist(queries, rows, compute_mode="donot_use_mm_for_euclid_dist").square_()
