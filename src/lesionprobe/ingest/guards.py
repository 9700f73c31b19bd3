"""Warnings that need no knowledge of a file's format. They refuse nothing."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from lesionprobe.imaging.images import Image
from lesionprobe.imaging.pictures import Scaling
from lesionprobe.imaging.view import View

# Starts a note in the column `reason` of `series.tsv`.
WARNING = "warning: "

_LEAST_CONTRAST = 0.01  # of the range from black to white
_MOST_COVERED = 0.9
_LEAST_SHADES = 16  # Slices of air or padding are alike in all patients.


def own_warnings(image: Image, lesion_voxels: Sequence[int], scaling: Scaling) -> Iterator[str]:
    """`lesion_voxels` has a count for each slice."""
    low, high = scaling.limits(image)
    if np.ptp(np.clip(image.intensity_range, low, high)) < _LEAST_CONTRAST * (high - low):
        yield (
            "the image is blank after scaling, since 99% of its values lie from {:g} to {:g} and "
            "{:g} to {:g} is shown (see cohort.modality and input.window)"
        ).format(*image.intensity_range, low, high)
    covered = max(lesion_voxels) / (image.grid.rows * image.grid.columns)
    if covered >= _MOST_COVERED:
        yield f"its lesion mask covers {covered:.0%} of a slice, so it may be inverted or be no lesion mask"


def slice_digests(image: Image) -> list[str]:
    """Of the upright pixels of each slice that shows something, whatever its format and its header."""
    view, digests = View.of(image.grid), set()
    for index in range(image.grid.shape[0]):
        values = np.ascontiguousarray(view.upright(image.read(index)))
        if len(np.unique(values.ravel()[:: 1 + values.size // 4096])) > _LEAST_SHADES:
            digests.add(hashlib.sha256(values.data).hexdigest()[:16])
    return sorted(digests)


def shared_pixels(digests: Mapping[str, Sequence[str]], patients: Mapping[str, str]) -> dict[str, str]:
    """A warning for each series that has a slice in common with another patient. Both are by series."""
    owners = defaultdict(set)
    for series, own in digests.items():
        for digest in own:
            owners[digest].add(patients[series])
    warnings = {}
    for series, own in digests.items():
        if shared := [digest for digest in own if len(owners[digest]) > 1]:
            others = sorted({name for digest in shared for name in owners[digest]} - {patients[series]})
            named = ", ".join(others[:3]) + (f" and {len(others) - 3} more" if len(others) > 3 else "")
            part = "it has" if len(shared) == len(own) else f"{len(shared)} of its slices have"
            warnings[series] = (
                f"{part} the same pixels as patient {named}, which would leak between bank and evaluation "
                "(give them one id, or name one in cohort.exclude)"
            )
    return warnings


def warnings_in(series: pd.DataFrame) -> list[str]:
    """A line for each warning in `series.tsv`, with its patient and file."""
    return [
        f"{row.patient}, {row.file}: {text}"
        for row in series[series.status == "ok"].itertuples()
        for text in re.findall(rf"(?:^|; ){WARNING}(.*?)(?=; {WARNING}|$)", row.reason)
    ]
