"""Points sorted into lists around the centres of k-means, so that a query need only read the nearest few."""

from concurrent.futures import Executor
from itertools import pairwise

import numpy as np
import torch

from lesionprobe.base.spans import spans
from lesionprobe.scoring.search.products import pick_product

ROUNDS = 8
SAMPLE_PER_LIST = 40
TILE_VALUES = 1 << 19
_INFINITY = np.float32(np.inf).view(np.int32)


class InvertedFile:
    """An index of float32 `points`, (rows, width), with group codes `groups`, (rows,), in up to `lists`."""

    def __init__(self, points: torch.Tensor, groups: np.ndarray | None, lists: int, pool: Executor) -> None:
        self.product = pick_product(torch.float32)
        sample = points[np.random.default_rng(0).permutation(len(points))[: SAMPLE_PER_LIST * lists]]
        self.centres = _as_targets(sample[:lists])
        for _ in range(ROUNDS):
            homes = torch.from_numpy(self._homes(sample, pool))
            sizes = torch.bincount(homes)
            sums = sample.new_zeros(len(sizes), sample.shape[1]).index_add_(0, homes, sample)
            self.centres = _as_targets((sums / sizes[:, None])[sizes > 0])
        home = self._homes(points, pool)
        self.rows = np.argsort(home, kind="stable")
        self.lists = _runs(home, len(self.centres))
        self.targets = [_as_targets(points[self.rows[own]]) for own in self.lists]
        self.groups = None if groups is None else groups[self.rows]

    def search(self, queries: torch.Tensor, groups: np.ndarray | None, probes: int, count: int) -> np.ndarray:
        """The `count` nearest rows of other groups in each query's `probes` nearest lists, (n, count).

        They are in no order, and −1 fills the places for which those lists have no row.
        """
        queries, probes = _as_queries(queries), min(probes, len(self.lists))
        to_centres = (self.product(tile, self.centres).numpy() for tile in self._tiles(queries))
        nearest = np.concatenate([_least(squares, probes)[1] for squares in to_centres], axis=None)
        visits = np.argsort(nearest, kind="stable")
        found = np.full((len(visits), count), _INFINITY)
        places = np.zeros_like(found)
        for own, targets, run in zip(self.lists, self.targets, _runs(nearest, len(self.lists)), strict=True):
            size = len(targets)
            for span in spans(run.stop - run.start, max(1, TILE_VALUES // size)) if size else ():
                visit = visits[run][span]
                chosen = visit // probes
                # Not `self.product`, which would compile anew for the shape of each list.
                squares = (queries.index_select(0, torch.from_numpy(chosen)) @ targets.T).numpy()
                if groups is not None and self.groups is not None:
                    np.putmask(squares, groups[chosen, None] == self.groups[own], np.inf)
                found[visit, :size], columns = _least(squares, min(count, size))
                places[visit, :size] = columns + own.start
        found, columns = _least(found.reshape(len(queries), -1), count)
        places = np.take_along_axis(places.reshape(len(queries), -1), columns, 1)
        return np.where(found < _INFINITY, self.rows[places], -1)

    def _homes(self, points: torch.Tensor, pool: Executor) -> np.ndarray:
        def nearest(tile: torch.Tensor) -> np.ndarray:
            return self.product(_as_queries(tile), self.centres).numpy().argmin(1)

        return np.concatenate(list(pool.map(nearest, self._tiles(points))))

    def _tiles(self, points: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return points.split(max(1, TILE_VALUES // len(self.centres)))


def _as_queries(points: torch.Tensor) -> torch.Tensor:
    """With two more columns, so that the product with `_as_targets` is the squared distance."""
    squares = torch.linalg.vector_norm(points, dim=1, keepdim=True).square_()
    return torch.cat([points, squares, torch.ones_like(squares)], 1)


def _as_targets(points: torch.Tensor) -> torch.Tensor:
    squares = torch.linalg.vector_norm(points, dim=1, keepdim=True).square_()
    return torch.cat([-2 * points, torch.ones_like(squares), squares], 1)


def _runs(labels: np.ndarray, count: int) -> list[slice]:
    """Where each of `count` labels lies once they are sorted."""
    ends = np.bincount(labels, minlength=count).cumsum().tolist()
    return [slice(*pair) for pair in pairwise([0, *ends])]


def _least(squares: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's `count` least `squares`, as the bits of float32, and their columns. It overwrites them.

    As integers, floats that are not negative keep their order. Each carries its column in its last bits,
    because `argpartition` takes several times as long as `partition`.
    """
    keys, last = squares.view(np.int32), (1 << (squares.shape[1] - 1).bit_length()) - 1
    keys &= ~last
    keys |= np.arange(keys.shape[1], dtype=np.int32)
    keys.partition(count - 1, axis=1)
    return keys[:, :count], keys[:, :count] & last
