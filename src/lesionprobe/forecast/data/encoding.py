"""Encode the prepared patients of one partition."""

from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np

from lesionprobe.base.errors import InputError
from lesionprobe.base.jobs import progress
from lesionprobe.files.storage import Store
from lesionprobe.forecast.cohort import Cohort


def encode_patients(
    encode: Callable[[np.ndarray], np.ndarray], paths: Iterable[str | Path], partition: str
) -> Cohort:
    """All but the excluded, with latents in float16."""
    stores = [store for store in (Store(path, "visits") for path in paths) if not store.attrs["reason"]]
    if len(stores) < 2:
        raise InputError(
            f"The {partition} partition has {len(stores)} usable patients. See forecast_patients.tsv."
        )
    latents = np.stack(
        [
            np.array([encode(crop) for crop in store.load("images")], np.float16)
            for store in progress(stores, "encoding patients")
        ]
    )
    if not np.isfinite(latents).all():
        raise InputError("The encoder gave latents that are not finite. Check its weights.")
    regions, context = (np.stack([store.load(name) for store in stores]) for name in ("regions", "context"))
    return Cohort(
        np.array([store.attrs["patient"] for store in stores]),
        latents[:, :2],
        latents[:, 2],
        regions,
        context,
    )
