"""The zarr stores of the forecast study."""

from pathlib import Path

import numpy as np

from lesionprobe.files.storage import Store, put_array, write_store
from lesionprobe.forecast.cohort import Cohort
from lesionprobe.forecast.model.baseline import Baseline, LinearMap

_ARRAYS = ("history", "target", "regions", "context", "sizes")
_UNCOVERED = "uncovered_"


def save_cohort(cohort: Cohort, path: str | Path, uncovered: Cohort | None = None) -> None:
    """`uncovered` are the courses that only the coverage check excludes."""
    with write_store(path, "latents") as store:
        for prefix, own in (("", cohort), (_UNCOVERED, uncovered)):
            if own is not None:
                store.attrs[f"{prefix}patients"] = own.patients.tolist()
                store.attrs[f"{prefix}strata"] = own.strata.tolist()
                for name in _ARRAYS:
                    put_array(store, prefix + name, getattr(own, name), rows_per_chunk=8)


def open_cohort(path: str | Path) -> Cohort:
    return _cohort(Store(path, "latents"), "")


def open_uncovered(path: str | Path) -> Cohort | None:
    store = Store(path, "latents")
    return _cohort(store, _UNCOVERED) if f"{_UNCOVERED}patients" in store.attrs else None


def save_baseline(baseline: Baseline, held_out: np.ndarray, path: str | Path) -> None:
    with write_store(path, "baseline") as store:
        store.attrs["alpha"] = baseline.alpha
        for name, values in {"mean": baseline.mean, **baseline.change._asdict()}.items():
            put_array(store, name, values)
        put_array(store, "held_out", held_out, rows_per_chunk=8)


def open_baseline(path: str | Path) -> Baseline:
    store = Store(path, "baseline")
    return Baseline(store.attrs["alpha"], store.load("mean"), LinearMap(*map(store.load, LinearMap._fields)))


def open_held_out(path: str | Path) -> np.ndarray:
    """The training patients' baselines, each from the folds without that patient."""
    return Store(path, "baseline").load("held_out")


def _cohort(store: Store, prefix: str) -> Cohort:
    arrays = {name: store.load(prefix + name) for name in _ARRAYS if prefix + name in store}
    return Cohort(
        np.array(store.attrs[f"{prefix}patients"]),
        strata=np.array(store.attrs.get(f"{prefix}strata", [])),
        **arrays,
    )
