"""Chooses the route of an exact search, and streams the queries through it."""

from collections.abc import Iterator

import numpy as np
import torch

from lesionprobe.hardware import has_bfloat16
from lesionprobe.jobs import progress
from lesionprobe.scoring.search.plain import PlainSearch
from lesionprobe.scoring.search.pruned import PrunedSearch
from lesionprobe.scoring.search.rows import Rows, read_rows, spans
from lesionprobe.scoring.search.workers import worker_count, workers

BATCH_VALUES = 1 << 24
# Fewer queries do not repay the building of an index.
INDEX_FROM_QUERIES = 64
# Outside this range of largest values, squares overflow or vanish in float32.
SMALLEST, LARGEST = 1e-10, 1e12
LABEL = "nearest neighbours"


def exact_search(
    bank: Rows,
    queries: Rows,
    k: int,
    bank_groups: np.ndarray | None,
    query_groups: np.ndarray | None,
    device: torch.device,
) -> Iterator[np.ndarray]:
    """Ascending distances, (batch, k), for consecutive batches of `queries`. Groups are integer codes."""
    rows, largest = read_rows(bank, slice(0, bank.shape[0]), "bank")
    total, width = queries.shape
    batch_rows = max(1, BATCH_VALUES // width)
    plain = PlainSearch(rows, bank_groups, device)

    def search(span: slice, index: PrunedSearch | None = None) -> np.ndarray:
        batch, largest = read_rows(queries, span, "queries")
        route = index if index is not None and largest < LARGEST else plain
        return route.search(batch, None if query_groups is None else query_groups[span], k)

    if device.type != "cpu" or total < INDEX_FROM_QUERIES or not SMALLEST < largest < LARGEST:
        yield from map(search, progress(spans(total, batch_rows), LABEL))
        return
    count = worker_count()
    with workers() as pool:
        dtype = torch.bfloat16 if has_bfloat16(device) else torch.float32
        index = PrunedSearch(rows, bank_groups, dtype, pool)
        # Equal batches, as many for each worker, so that all finish together.
        rounds = -(-total // (count * min(batch_rows, index.batch_rows)))
        batches = spans(total, -(-total // (count * rounds)))
        yield from progress(pool.map(lambda span: search(span, index), batches), LABEL, len(batches))
