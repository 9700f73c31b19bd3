"""The store of all that the backbone gives for a series. Everything after it runs without the backbone."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from lesionprobe.detection import maps
from lesionprobe.detection.canvases import ARRAYS, Canvases
from lesionprobe.detection.maps import Probabilities, open_probabilities
from lesionprobe.detection.outliner import Outliner
from lesionprobe.files.storage import Store, put_array, write_store
from lesionprobe.imaging.refusals import write_refusal

KIND = "reading"
_FACTS = ("box", "gapless", "strangeness")


class Reading(NamedTuple):
    """The `first` probe's probabilities, and the `canvases`, which a detector of format 1 does not give."""

    first: Probabilities
    canvases: Canvases | None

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


def open_canvases(store: Store) -> Canvases:
    arrays: dict[str, Any] = {name: torch.from_numpy(store.load(name)) for name in ARRAYS}
    return Canvases(**arrays, **{name: store.attrs[name] for name in _FACTS})


def open_reading(store: Store) -> Reading:
    return Reading(open_probabilities(store), open_canvases(store))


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
