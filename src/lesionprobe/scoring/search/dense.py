"""Exact search for a GPU or few queries: a float32 product picks the pairs that are then measured."""

import numpy as np
import torch

from lesionprobe.base.spans import spans
from lesionprobe.scoring.search.plain import QUERY_ROWS, PlainSearch
from lesionprobe.scoring.search.products import UNDERFLOW, keeps_digits, sum_error
from lesionprobe.scoring.search.rows import widen
from lesionprobe.scoring.search.screen import NEARER

# If more than this share of a tile's pairs may be near, a product in float64 is faster than measuring them.
CROWDED = 1 / 8


class DenseSearch:
    """Shares the bank of `plain`, and leaves it the hard cases, since most cards are slow in float64."""

    batch_rows = QUERY_ROWS

    def __init__(self, plain: PlainSearch) -> None:
        self._plain, self.device, self._origin = plain, plain.device, plain.centre.float()
        # A squared distance is off by at most this share of the two squared lengths.
        self._error = 2.1 * sum_error(plain.bank.shape[1])

    def update(self, best: np.ndarray, queries: torch.Tensor, groups: np.ndarray | None) -> None:
        """Merge the distances from `queries`, (n, width), into `best`, (n, k), whose rows stay ascending."""
        with torch.autocast(self.device.type, enabled=False):
            screens = keeps_digits(torch.nn.functional.linear, self.device)  # Not if TF32 is switched on.
            for span in spans(len(queries), QUERY_ROWS):
                codes = None if groups is None else groups[span]
                found = self._screened(best[span], queries[span], codes) if screens else None
                if found is None:
                    self._plain.update(best[span], queries[span], codes)
                else:
                    best[span] = found.cpu().numpy()

    def _screened(
        self, before: np.ndarray, queries: torch.Tensor, groups: np.ndarray | None
    ) -> torch.Tensor | None:
        """The new `best`, or None if the screen rules out too little."""
        best, k = torch.tensor(before, device=self.device), before.shape[1]
        queries = widen(queries.to(self.device))
        codes = None if groups is None else torch.from_numpy(groups).to(self.device)
        centred, lengths = self._centred(queries)
        for span in spans(len(self._plain.bank), self._plain.tile_rows):
            rows = widen(self._plain.bank[span].to(self.device))
            others, their_lengths = self._centred(rows)
            lower = torch.addmm(their_lengths, centred, others.T, alpha=-2)
            lower.add_(lengths[:, None] - UNDERFLOW).clamp_(min=0)
            if codes is not None and self._plain.groups is not None:
                lower.masked_fill_(codes[:, None] == self._plain.groups[span], torch.inf)
            if best[:, -1].isinf().any():  # The most promising rows give the first limit.
                bounds, row = lower.topk(min(k, len(rows)), largest=False)
                query, place = bounds.isfinite().nonzero().T
                best = self._merged(best, queries, rows, query, row[query, place])
                lower.scatter_(1, row, torch.inf)
            # Squared in float64, where the limit of a tiny distance does not vanish.
            limit = (best[:, -1:].double() * NEARER).square()
            near = lower < torch.where(limit > 0, limit + UNDERFLOW, 0).float()
            if near.count_nonzero() > max(CROWDED * near.numel(), 8 * best.numel()):
                return None
            best = self._merged(best, queries, rows, *near.nonzero().T)
        return best

    def _centred(self, rows: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """In float32, and the squared lengths less their share of the error."""
        centred = (rows - self._origin).float()
        return centred, centred.square().sum(1) * (1 - self._error)

    def _merged(
        self,
        best: torch.Tensor,
        queries: torch.Tensor,
        rows: torch.Tensor,
        query: torch.Tensor,
        row: torch.Tensor,
    ) -> torch.Tensor:
        """`best` with the distances from `queries[query]` to `rows[row]`, measured by their differences."""
        measured = [
            torch.linalg.vector_norm(
                queries[query[span]] - rows[row[span]], dim=1, dtype=torch.float64
            ).float()
            for span in spans(len(query), self._plain.tile_rows)
        ]
        count, k = best.shape
        owners = torch.cat([torch.arange(count, device=self.device).repeat_interleave(k), query])
        distances, order = torch.cat([best.ravel(), *measured]).sort()
        distances = distances[owners[order].argsort(stable=True)]
        sizes = owners.bincount()
        return distances[(sizes.cumsum(0) - sizes)[:, None] + torch.arange(k, device=self.device)]
