"""A cohort's images in an order that looks random, and that added series do not disturb."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path

from lesionprobe.base.hashing import shuffled
from lesionprobe.files.storage import Store
from lesionprobe.imaging.images import KIND, Image


def sampled_images(index: str | Path, stores: Mapping[str, Path], salt: str) -> Iterator[Image]:
    """The accepted series of the cohort's `index`, each opened only when it is reached."""
    entries = json.loads(Path(index).read_text(encoding="utf-8"))["series"]
    for series in shuffled((entry["series"] for entry in entries), salt):
        store = Store(stores[series], KIND)
        if store.attrs["status"] == "ok":
            yield Image(store)
