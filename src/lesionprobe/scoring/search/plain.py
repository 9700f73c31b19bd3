"""Tiled brute force in float64, on any torch device."""

import torch

from lesionprobe.scoring.search.rows import spans

QUERY_ROWS = 2048
CPU_TILE_BYTES = 1 << 26


class PlainSearch:
    """Compares every query with every row of `bank`, (rows, width), whose group codes are `groups`, (rows,).

    Float64 throughout, so neither TF32 nor torch's matmul precision setting has any effect.
    """

    def __init__(self, bank: torch.Tensor, groups: torch.Tensor | None, device: torch.device) -> None:
        self.device = device
        tile_bytes = CPU_TILE_BYTES
        if device.type == "cuda":
            free, _ = torch.cuda.mem_get_info(device)
            tile_bytes = free // 16
            if bank.nbytes < free // 2:
                bank = bank.to(device)
        self.bank = bank
        self.groups = None if groups is None else groups.to(device)
        self.tile_rows = max(1, tile_bytes // (8 * max(QUERY_ROWS, bank.shape[1])))
        # Without centring, a large common offset would cancel the digits that hold the distance.
        self.centre = bank[:: max(1, len(bank) // 1024)].to(device).double().median(0).values

    def search(self, queries: torch.Tensor, groups: torch.Tensor | None, k: int) -> torch.Tensor:
        """Ascending distances, (queries, k), from `queries`, (queries, width), with `groups`, (queries,)."""
        return torch.cat(
            [
                self._search_tile(queries[span], None if groups is None else groups[span], k)
                for span in spans(len(queries), QUERY_ROWS)
            ]
        )

    def _search_tile(self, queries: torch.Tensor, groups: torch.Tensor | None, k: int) -> torch.Tensor:
        queries = queries.to(self.device).double() - self.centre
        best = queries.new_full((len(queries), k), torch.inf)
        for span in spans(len(self.bank), self.tile_rows):
            rows = self.bank[span].to(self.device).double() - self.centre
            scores = torch.addmm(rows.square().sum(1), queries, rows.T, alpha=-2)
            if groups is not None and self.groups is not None:
                scores.masked_fill_(groups.to(self.device)[:, None] == self.groups[span], torch.inf)
            nearest = scores.topk(min(k, len(rows)), largest=False).values
            best = torch.cat([best, nearest], 1).topk(k, largest=False).values
        return (best + queries.square().sum(1, keepdim=True)).clamp_(min=0).sqrt_().float().cpu()
