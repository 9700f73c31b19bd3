"""A cohort's stored readings, and the pool of them that self-training learns from. No mask has a part."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path

import numpy as np

from lesionprobe.base.hashing import shuffled
from lesionprobe.detection import readings
from lesionprobe.detection.canvases import Canvases
from lesionprobe.files.storage import Store

SLICES_A_SERIES = 48
_POOL_TOKENS = 600_000  # about 1,000 slices
_USUAL_SERIES = 24


class ReadCohort:
    """`paths` give each series' reading, and `patients` its patient. Refused series are left out.

    Attributes:
        stores: the accepted readings by series, in an order that looks random.
    """

    def __init__(self, paths: Mapping[str, Path], patients: Mapping[str, str]) -> None:
        stores = {series: Store(paths[series], readings.KIND) for series in shuffled(paths, "detect")}
        self.stores = {series: store for series, store in stores.items() if store.attrs["status"] == "ok"}
        self.patients = {series: patients[series] for series in self.stores}

    def canvases(self, series: str) -> Canvases:
        return readings.open_canvases(self.stores[series])

    def unlabelled(self, without: set[str]) -> list[Canvases]:
        """The pool, less the series of those patients."""
        return [own for series, own in self._pool.items() if self.patients[series] not in without]

    def whole(self) -> Iterator[readings.Reading]:
        """The readings of a sample of the series without gaps."""
        stores = [store for store in self.stores.values() if store.attrs["whole"]]
        return map(readings.open_reading, stores[:_USUAL_SERIES])

    def most_strange(self) -> float:
        """The `Canvases.strangeness` beyond which an image gets a warning.

        The measure is taken from the fitting images' own mean, so a small cohort needs more margin.
        """
        usual = [store.attrs["strangeness"] for store in list(self.stores.values())[:_USUAL_SERIES]]
        return round(max(usual) * (1.15 + 6 / len(usual)), 3)

    @cached_property
    def _pool(self) -> dict[str, Canvases]:
        pool, tokens = {}, 0
        for series in self.stores:
            canvases = self.canvases(series)
            pool[series] = canvases.only(evenly(np.arange(len(canvases)), SLICES_A_SERIES))
            tokens += pool[series].seen.numel()
            if tokens >= _POOL_TOKENS:
                break
        return pool


def evenly(indices: np.ndarray, most: int) -> np.ndarray:
    """At most that many of the `indices`, evenly spread.

    >>> evenly(np.arange(10), 2).tolist()
    [2, 7]
    """
    count = min(most, len(indices))
    return indices[((np.arange(count) + 0.5) * len(indices) / max(count, 1)).astype(int)]
