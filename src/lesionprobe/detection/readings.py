"""The store of all that the backbone gives for a series. Everything after it runs without the backbone."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from lesionprobe.detection import maps
from lesionprobe.detection.canvases import ARRAYS, Canvases
from lesionprobe.detection.maps import Probabilities, open_probabilities
from lesionprobe.detection.outliner import Outliner, probability_of
from lesionprobe.files.storage import Store, put_array, write_store
from lesionprobe.imaging.refusals import write_refusal

KIND = "reading"
_FACTS = ("box", "gapless", "strangeness")


class Reading(NamedTuple):
    """The `first` probe's probabilities, and the `canvases`, which a detector of format 1 does not give.

    `parts` are those of a `Look`. `spacing` has the slices' positions and the side of a map's cell, in mm.
    """

    first: Probabilities
    canvases: Canvases | None
    parts: Mapping[str, np.ndarray] = {}
    spacing: tuple[np.ndarray, float] = np.zeros(1), 1

    def finished(self, outliner: Outliner, most_strange: float = np.inf) -> Probabilities:
        """The detector's answer. It carries a warning if the image is stranger than `most_strange`."""
        strangeness, warning = self.canvases.strangeness if self.canvases else 0, ""
        if strangeness > most_strange:
            warning = (
                f"it is unlike the images that the detector was fitted on (its tokens lie {strangeness:.1f} "
                f"deviations from theirs, and up to {most_strange:.1f} is usual), so check its outline"
            )
        return self.first.finished(outliner.maps(self.first.values, self.canvases), outliner.rule, warning)

    def save(self, path: str | Path) -> None:
        with write_store(path, KIND) as store:
            self.first.write(store)
            store.update_attributes({name: getattr(self.canvases, name) for name in _FACTS})
            for name in ARRAYS:
                put_array(store, name, getattr(self.canvases, name).numpy(), 16)
            store.update_attributes({"parts": list(self.parts), "cell_mm": self.spacing[1]})
            put_array(store, "positions", self.spacing[0])
            for name, logits in self.parts.items():
                put_array(store, name, logits, 16)


def open_canvases(store: Store) -> Canvases:
    arrays: dict[str, Any] = {name: torch.from_numpy(store.load(name)) for name in ARRAYS}
    return Canvases(**arrays, **{name: store.attrs[name] for name in _FACTS})


def open_reading(store: Store) -> Reading:
    """Without its parts, which `open_parts` gives."""
    spacing = store.load("positions"), store.attrs["cell_mm"]
    return Reading(open_probabilities(store), open_canvases(store), {}, spacing)


def open_parts(path: str | Path) -> dict[str, np.ndarray]:
    """The probabilities (slices, 256, 256) of each of a stored reading's `parts` alone."""
    store = Store(path, KIND)
    return {name: probability_of(store.load(name).astype(np.float32)) for name in store.attrs["parts"]}


def finish_series(
    reading: str | Path, outliner: Outliner, most_strange: float, output: str | Path
) -> list[float] | None:
    """Store the probabilities of a stored reading, or its refusal. Returns the `look_of` what it found."""
    store = Store(reading, KIND)
    if store.attrs["status"] != "ok":
        write_refusal(output, maps.KIND, store.attrs["reason"])
        return None
    canvases = open_canvases(store)
    found = Reading(open_probabilities(store), canvases).finished(outliner, most_strange)
    found.save(output)
    return canvases.look_of(found.values)
