"""Read the DICOM series of a manifest into an image store."""

import json
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import numpy as np

from lesionprobe.errors import InputError
from lesionprobe.imaging.geometry import Grid
from lesionprobe.imaging.images import KIND, SeriesInfo, write_image
from lesionprobe.imaging.listing import check_unchanged
from lesionprobe.imaging.pixels import decode
from lesionprobe.imaging.stores import write_refusal
from lesionprobe.jobs import log


def ingest_image(manifest_path: str | Path, output: str | Path) -> None:
    """Write the store, which for a series that cannot be read holds only the reason."""
    manifest = json.loads(Path(manifest_path).read_text(encoding="utf-8"))
    problem = manifest["problem"]
    if not problem:
        info = SeriesInfo(**manifest["series"])
        check_unchanged(Path(info.source["folder"]), manifest["files"])
        try:
            write_image(output, Grid(**manifest["grid"]), info, lambda: _slices(info, manifest["rescale"]))
        except InputError as error:
            problem = str(error)
    if problem:
        log.warning("refused: %s", problem)
        write_refusal(output, KIND, problem)


def _slices(info: SeriesInfo, rescale: list[list[float]]) -> Iterator[np.ndarray]:
    files, frames = info.source["files"], info.source["frames"]
    for name, group in groupby(range(len(files)), files.__getitem__):
        indices = list(group)
        try:
            stored = decode(Path(info.source["folder"], name), [frames[index] for index in indices])
            for index, values in zip(indices, stored, strict=True):
                slope, intercept = rescale[index]
                yield values.astype(np.float64) * slope + intercept
        except InputError as error:
            raise InputError(f"{name}: {error}") from error
