"""The zarr stores of the forecast study."""

from pathlib import Path

import numpy as np

from lesionprobe.files.storage import Store, put_array, write_store
from lesionprobe.forecast.cohort import Cohort
from lesionprobe.forecast.model.baseline import Baseline, LinearMap

_ARRAYS = ("history", "target", "regions", "context")


def save_cohort(cohort: Cohort, path: str | Path) -> None:
    with write_store(path, "latents") as store:
        store.attrs["patients"] = cohort.patients.tolist()
        for name in _ARRAYS:
            put_array(store, name, getattr(cohort, name), rows_per_chunk=8)


def open_cohort(path: str | Path) -> Cohort:
    store = Store(path, "latents")
    return Cohort(np.array(store.attrs["patients"]), *map(store.load, _ARRAYS))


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
