"""A cohort's features, and the pool of them that self-training learns from. No mask has a part."""

from collections.abc import Iterator, Mapping
from functools import cached_property

import numpy as np

from lesionprobe.detection.features import KIND, Features, open_features
from lesionprobe.files.storage import Source, open_store

SLICES_A_SERIES = 48
_POOL_TOKENS = 600_000  # about 1,000 slices
_USUAL_SERIES = 24


class FeaturePool:
    """`sources` give each series' store of features. Refused series are left out.

    Attributes:
        stores: by series, in the order of their images' checksums, which looks random.
        patients: by series.
    """

    def __init__(self, sources: Mapping[str, Source]) -> None:
        stores = {series: open_store(source, KIND) for series, source in sources.items()}
        accepted = [series for series in stores if stores[series].attrs["status"] == "ok"]
        accepted.sort(key=lambda series: stores[series].attrs["checksum"])
        self.stores = {series: stores[series] for series in accepted}
        self.patients: dict[str, str] = {series: stores[series].attrs["patient"] for series in accepted}

    @cached_property
    def of_pictures(self) -> bool:
        """Whether most of a sample of the series are single slices."""
        counts = [store["seen"].shape[0] for store in list(self.stores.values())[:_USUAL_SERIES]]
        return bool(np.median(counts) == 1)

    def unlabelled(self, without: set[str]) -> dict[str, Features]:
        """The pool, less the series of those patients."""
        return {series: own for series, own in self._pool.items() if self.patients[series] not in without}

    def whole(self) -> Iterator[Features]:
        """Those of a sample of the series without gaps."""
        return map(
            open_features, [store for store in self.stores.values() if store.attrs["whole"]][:_USUAL_SERIES]
        )

    def usual_ood_score(self) -> float:
        """Beyond which an image gets a warning.

        The score is taken from the fitting images' own mean, so a small cohort needs more margin.
        """
        usual = [store.attrs["strangeness"] for store in list(self.stores.values())[:_USUAL_SERIES]]
        return round(max(usual) * (1.15 + 6 / len(usual)), 3)

    @cached_property
    def _pool(self) -> dict[str, Features]:
        pool, tokens = {}, 0
        for series, store in self.stores.items():
            features = open_features(store, for_training=True)
            pool[series] = features.only(evenly(np.arange(len(features)), SLICES_A_SERIES))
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
