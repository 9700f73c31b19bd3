"""Many series to a job, since a job takes seconds to start and a picture hundredths of a second to store.

The batch `b01` holds the series whose id, in binary, starts with 01. A job's output is its batch's folder,
which has a folder for each series and, in `records.json`, what later jobs need to know of each.
"""

import json
import math
from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

from lesionprobe.base.jobs import log, progress
from lesionprobe.files.paths import RECORDS

WHOLE = "b"  # The batch of all series.
_START_SECONDS = 2  # of a job that loads a backbone


def plan_batches(megabytes: Mapping[str, float]) -> dict[str, list[str]]:
    """The series of each batch, from the size of each id's image files.

    A batch is halved while it holds more work than a limit. The limit grows with the root of all work, so a
    larger cohort gets both more and longer jobs. It is a power of two, so a few more series seldom move it.

    >>> plan_batches({"1a": 0.1, "9c": 0.1})
    {'b': ['1a', '9c']}
    >>> plan_batches({"1a": 130, "5b": 130, "9c": 0.1})
    {'b00': ['1a'], 'b01': ['5b'], 'b1': ['9c']}
    """
    seconds = {series: 0.5 + size / 2 for series, size in megabytes.items()}  # for a backbone to read it
    total = max(sum(seconds.values()), 4 * _START_SECONDS)
    limit = 2 ** math.ceil(math.log2(total * _START_SECONDS) / 2)
    addresses = {series: f"{WHOLE}{int(series, 16):0{4 * len(series)}b}" for series in seconds}

    def split(name: str, members: list[str]) -> dict[str, list[str]]:
        if len(members) < 2 or sum(seconds[series] for series in members) <= limit:
            return {name: members} if members else {}
        low, high = ([one for one in members if addresses[one][len(name)] == bit] for bit in "01")
        return split(f"{name}0", low) | split(f"{name}1", high)

    return split(WHOLE, sorted(seconds))


def fill_batch(folder: str | Path, ids: Collection[str], make: Callable[[str, Path], object]) -> None:
    """Call `make` with each id and a new folder for its files. What it returns, for JSON, is its record."""
    folder, records = Path(folder), {}
    for series in progress(ids, "series"):
        log.info("making series %s", series)
        (folder / series).mkdir(parents=True)
        records[series] = make(series, folder / series)
    (folder / RECORDS).write_text(json.dumps(records), encoding="utf-8")


def read_records(folders: str | Iterable[str | Path]) -> dict[str, Any]:
    """The record of each series in the folder of one batch, or of several."""
    return {key: record for folder in _paths(folders) for key, record in _records(folder).items()}


def by_series(folders: str | Iterable[str | Path], name: str = "") -> dict[str, Path]:
    """Each series' folder in one batch or several, or the file `name` in it."""
    found = (path for folder in _paths(folders) for path in folder.glob("*") if path.is_dir())
    return dict(sorted((path.name, path / name) for path in found))


def _paths(folders: str | Iterable[str | Path]) -> list[Path]:
    return [Path(folders)] if isinstance(folders, str) else list(map(Path, folders))


def _records(folder: Path) -> dict[str, Any]:
    return json.loads((folder / RECORDS).read_bytes())
