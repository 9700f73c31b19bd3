"""Write the explorer: a page, a list of the series, and a script of data for each.

A page that is opened from disk may not read files, but it may run them as scripts.
"""

import json
import shutil
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd

from lesionprobe.base.cohort_label import cohort_label, cohort_words
from lesionprobe.base.errors import InputError
from lesionprobe.base.hashing import shuffled
from lesionprobe.base.jobs import log, progress
from lesionprobe.explorer.layers import Layers, describe_backbones
from lesionprobe.explorer.shown_series import ShownSeries
from lesionprobe.files.tables import read_table
from lesionprobe.imaging.pictures import Scaling
from lesionprobe.scoring.scores import Scores

_PAGE = ("index.html", "explorer.css", "explorer.js", "curve.js", "heat.js", "viewer.css", "viewer.js")
_MARGIN = 1.25  # On a guess of a series' bytes from one of its slices.


def write_explorer(
    folder: str | Path,
    tables: Sequence[str | Path],
    stores: Mapping[str, Mapping[str, Path]],
    scores: Mapping[str, Scores],
    scaling: Scaling,
    max_mb: float = 500,
    size: int = 4096,
) -> None:
    """The files in `folder` take at most `max_mb` million bytes.

    Args:
        tables: `series.tsv`; with `scores` also `depth.tsv`, `curves.tsv` and `patients.tsv`; and for the
            detector's outlines `candidates.tsv`, `candidate_series.tsv` and `measurements.tsv`.
        stores: under `images`, `masks` and `maps`, the store of that kind of each series.
        scores: by backbone, under the first split.
        size: the most pixels along a side of a slice.
    """
    paths, folder = {Path(path).stem: Path(path) for path in tables}, Path(folder)
    read = {name: read_table(path) for name, path in paths.items()}
    rows = read["series"].query("status == 'ok' & series != '' & slices > 0").set_index("series")
    layers, patients = {name: Layers.of(own) for name, own in scores.items()}, sorted(set(rows.patient))
    index: dict[str, Any] = {
        "cohort": cohort_words(cohort_label(patients)),
        "patients": patients,
        "backbones": list(describe_backbones(layers, read, patients)) if layers else [],
        "regions": read["depth"].region.unique().tolist() if layers else [],
        "detector": "candidates" in read,
        "colours": (255 * mpl.colormaps["inferno"](np.arange(256))[:, :3]).round().astype(int).tolist(),
        "total": len(rows),
    }
    place = {patient: number for number, patient in enumerate(patients)}
    dice = read["measurements"].set_index("series").dice.dropna().round(3) if "measurements" in read else {}
    entries = {
        series: {
            "id": series,
            "patient": place[row.patient],
            "modality": row.modality,
            "labelled": bool(row.labelled),
            "dice": dice.get(series),
        }
        for series, row in rows.iterrows()
    }
    (folder / "data").mkdir(parents=True, exist_ok=True)
    for name in _PAGE:
        shutil.copyfile(Path(__file__).with_name(name), folder / name)
    fixed = sum((folder / name).stat().st_size for name in _PAGE)
    room = max_mb * 1e6 - fixed - len(_script("index", index | {"series": list(entries.values())}))
    written = _write_series(
        folder / "data", list(entries), _opener(stores, read, layers, scaling, size), room
    )
    if not written:
        raise InputError(f"explorer.max_mb is {max_mb:g}, which is too little for a single series. Raise it.")
    if len(written) < len(entries):
        log.warning("explorer.max_mb has room for %d of %d series.", len(written), len(entries))
    index["series"] = [entry for series, entry in entries.items() if series in written]
    (folder / "data/index.js").write_text(_script("index", index), encoding="ascii")


def _opener(
    stores: Mapping[str, Mapping[str, Path]],
    read: Mapping[str, pd.DataFrame],
    layers: Mapping[str, Layers],
    scaling: Scaling,
    size: int,
) -> Callable[[str], ShownSeries]:
    labelled = set(read["series"].query("labelled").series)
    searched = read["candidate_series"].query("status == 'ok'").series if "candidate_series" in read else []
    probabilities = {series: stores["maps"][series] for series in searched}
    candidates = dict(list(read["candidates"].groupby("series"))) if "candidates" in read else {}
    return lambda series: ShownSeries(
        series,
        stores["images"][series],
        stores["masks"][series] if series in labelled else None,
        probabilities.get(series),
        candidates.get(series, pd.DataFrame()),
        layers,
        scaling,
        size,
    )


def _write_series(
    folder: Path, names: list[str], opened: Callable[[str], ShownSeries], room: float
) -> set[str]:
    """Each series that fits into `room` bytes.

    Every series' key slices come before any other slice. The order is a draw, so that the series which are
    left out are no particular kind. Slices keep their whole range of values only where there is room.
    """
    names = shuffled(names, "explorer")
    plain, whole = np.array([_guess(opened(name)) for name in progress(names, "measuring series")]).swapaxes(
        0, 1
    )
    deep = np.array([whole[:, 0].sum() + plain[:, 1].sum(), whole.sum()]) <= room
    guesses, written = plain + deep * (whole - plain), set()
    for at, name in enumerate(progress(names, "writing the explorer")):
        if guesses[at, 0] > 2 * room:
            continue
        shown = opened(name)
        slices = {index: shown.slice(index, deep[0]) for index in shown.key_slices}
        data = {"id": name, **shown.facts(), "slices": slices}
        needed = len(_script("series", data))
        if needed > room:
            continue
        spare = (room - needed - guesses[at + 1 :, 0].sum()) * guesses[at, 1] / max(guesses[at:, 1].sum(), 1)
        for index in shown.other_slices():
            one = shown.slice(index, deep[1])
            spare -= len(json.dumps({index: one}))
            if spare < 0:
                break
            slices[index] = one
        room -= (folder / f"{name}.js").write_text(_script("series", data), encoding="ascii")
        written.add(name)
    return written


def _guess(shown: ShownSeries) -> list[tuple[float, float]]:
    """The bytes of its key slices and of the others: clipped to the window, and with their whole range."""
    keys, others = shown.key_slices, shown.image.grid.shape[0] - len(shown.key_slices)
    picture, scores = (
        shown.picture(middle := keys[len(keys) // 2], False),
        len(json.dumps(shown.scores(middle))),
    )
    sizes = (
        len(one["url"]) for one in (picture, shown.picture(middle, True) if picture["clipped"] else picture)
    )
    return [(_MARGIN * (size + scores) * len(keys), size * others) for size in sizes]


def _script(kind: str, data: object) -> str:
    return f"received.{kind}({json.dumps(data, separators=(',', ':'), allow_nan=False)});"
