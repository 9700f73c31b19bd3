"""A run's choice of search, and the record of how far an approximate one is from exact."""

from dataclasses import dataclass, field
from typing import NotRequired, TypedDict

import numpy as np

from lesionprobe.base.hardware import pick_device
from lesionprobe.base.jobs import log
from lesionprobe.scoring.neighbours import nearest_distances
from lesionprobe.scoring.search.stream import approximates
from lesionprobe.scoring.streamed import Tokens

CHECKED_QUERIES = 512


class SearchCheck(TypedDict):
    """A row of `search_error.tsv`. `search_error` says what the figures mean."""

    block: NotRequired[int]
    k: NotRequired[int]
    method: NotRequired[str]
    n_checked: int
    recall: float
    mean_error: float
    p99_error: float
    max_error: float


@dataclass(frozen=True)
class Search:
    """A search that is asked to be approximate adds to `checks` the `method` that ran, and its error.

    Copies share the list.
    """

    method: str = "exact"
    device: str = "auto"
    block: int = 0
    checks: list[SearchCheck] = field(default_factory=list)

    def distances(
        self, bank: Tokens, bank_groups: np.ndarray, queries: Tokens, query_groups: np.ndarray, k: int
    ) -> np.ndarray:
        def search(rows: Tokens, groups: np.ndarray, method: str) -> np.ndarray:
            return nearest_distances(
                bank, rows, k, method, bank_groups=bank_groups, query_groups=groups, device=self.device
            )

        found = search(queries, query_groups, self.method)
        if self.method != "exact" and len(found):
            method, sample = "exact", np.arange(0)
            if approximates(bank.shape[0], len(found), pick_device(self.device)):
                method = self.method
                sample = np.sort(np.random.default_rng(0).permutation(len(found))[:CHECKED_QUERIES])
            exact = search(queries[sample], query_groups[sample], "exact") if len(sample) else found[:0]
            self.checks.append(
                {"block": self.block, "k": k, **search_error(found[sample], exact), "method": method}
            )
            log.info("approximate against exact search: %s", self.checks[-1])
        return found


def search_error(found: np.ndarray, exact: np.ndarray) -> SearchCheck:
    """Of ascending distances (queries, k). An error is the share of a query's score that is too much.

    `recall` is the share of the neighbours found that are no further than the true k-th.
    """
    if not len(found):  # An exact search has no error to measure.
        return {"n_checked": 0, "recall": 1.0, "mean_error": 0.0, "p99_error": 0.0, "max_error": 0.0}
    scores = found.mean(axis=1)
    errors = np.abs(scores - exact.mean(axis=1)) / np.where(scores > 0, scores, 1)
    return {
        "n_checked": len(found),
        "recall": float((found <= exact[:, -1:] * (1 + 2e-4)).mean()),
        "mean_error": float(errors.mean()),
        "p99_error": float(np.quantile(errors, 0.99)),
        "max_error": float(errors.max()),
    }
