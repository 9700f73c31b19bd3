"""The scans of a cohort that a detector, and its control, are fitted on."""

import json
from collections.abc import Mapping
from pathlib import Path

from lesionprobe.anatomy.chest.chest_scan import is_axial_ct
from lesionprobe.base.hashing import shuffled
from lesionprobe.files.storage import Store
from lesionprobe.imaging.images import KIND, Image


def fitting_images(index: str | Path, stores: Mapping[str, Path], count: int) -> list[Image]:
    """Axial CT of up to `count` patients, one series each. `stores` are those of the cohort's `index`."""
    entries = json.loads(Path(index).read_text(encoding="utf-8"))["series"]
    patient_of = {entry["series"]: entry["patient"] for entry in entries}
    chosen: dict[str, Image] = {}
    for series in shuffled(patient_of, "detect"):
        if len(chosen) < count and patient_of[series] not in chosen:
            store = Store(stores[series], KIND)
            if store.attrs["status"] == "ok" and is_axial_ct(image := Image(store)):
                chosen[image.patient] = image
    return [chosen[patient] for patient in sorted(chosen)]
