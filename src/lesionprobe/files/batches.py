"""Many series to a job, with each series still made only when it is out of date.

A job takes seconds to start, and a picture hundredths of a second to store. So a step runs in batches. The
batch `b01` holds the series whose id, in binary, starts with 01. Its one output is a receipt,
`batches/<step>.<batch>.json`. The files of each series are written on the side, and a stamp,
`batches/<step>/<series>.json`, records what they were made from. Snakemake loads this at every start, so it
stays light.
"""

import hashlib
import json
import math
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, TypedDict

from lesionprobe.base.disk_room import lack_of_room, writing
from lesionprobe.base.jobs import log, progress
from lesionprobe.files.listing import write_whole

WHOLE = "b"  # The batch of all series.


class Batch(TypedDict):
    """A job's share of a step.

    Attributes:
        series: for each id, a digest of the source files that the step reads.
        files: what the step writes for a series, relative to the results, with `{series}` for its id.
    """

    series: dict[str, str]
    files: list[str]


class Stamp(TypedDict):
    """`recipe` digests what a series' files were made from, and `size` is their number and their bytes."""

    recipe: str
    size: list[int]
    record: Any


def address(series: str) -> str:
    """The name of the smallest batch that could hold a series. Its batch's name is the start of this.

    >>> address("5f")
    'b01011111'
    """
    return f"{WHOLE}{int(series, 16):0{4 * len(series)}b}"


def overlap(first: str, second: str) -> bool:
    """Whether one of two batches lies within the other."""
    return first.startswith(second) or second.startswith(first)


def plan_batches(seconds: Mapping[str, float], start_seconds: float) -> dict[str, list[str]]:
    """The series of each batch, from the rough seconds of work for each id and for starting a job.

    A batch is halved while it holds more work than a limit. The limit grows with the root of all work, so a
    larger cohort gets both more and longer jobs. It is a power of two, so a few more series seldom move it.

    >>> plan_batches({"1a": 0.1, "9c": 0.1}, 2)
    {'b': ['1a', '9c']}
    >>> plan_batches({"1a": 30, "5b": 30, "9c": 0.1}, 2)
    {'b00': ['1a'], 'b01': ['5b'], 'b1': ['9c']}
    """
    total = max(sum(seconds.values()), 4 * start_seconds)
    limit = 2 ** math.ceil(math.log2(total * start_seconds) / 2)
    addresses = {series: address(series) for series in seconds}

    def split(name: str, members: list[str]) -> dict[str, list[str]]:
        if len(members) < 2 or sum(seconds[series] for series in members) <= limit:
            return {name: members} if members else {}
        low, high = ([one for one in members if addresses[one][len(name)] == bit] for bit in "01")
        return split(f"{name}0", low) | split(f"{name}1", high)

    return split(WHOLE, sorted(seconds))


def run_batch(
    receipt: str | Path, batch: Batch, recipe: Callable[[str], object], make: Callable[[str], object]
) -> None:
    """Make each series that is out of date, and then write the receipt.

    A series is out of date if its recipe has changed, or if its files have gained or lost bytes. An error in
    one series is raised once the others are done, and a lack of room on the disk at once.

    Args:
        recipe: for an id, all that its files depend on, code and settings included, as values for JSON.
        make: writes the files of an id. What it returns for JSON is its record in the receipt.
    """
    receipt = Path(receipt)
    step, name, _ = receipt.name.split(".")
    # A receipt from when the batches were cut otherwise would vouch for files that change now.
    for other in receipt.parent.glob(f"{step}.*.json"):
        if overlap(name, other.name.split(".")[1]):
            other.unlink(missing_ok=True)
    (receipt.parent / step).mkdir(parents=True, exist_ok=True)
    stamps, errors = {}, []
    for series in progress(batch["series"], f"{step} {name}"):
        try:
            stamps[series] = _bring_up_to_date(receipt, batch, series, digest(recipe(series)), make)
        except Exception as error:
            if lack_of_room(error):
                raise
            log.exception("series %s failed", series)
            errors.append(error)
    if errors:
        raise errors[0]
    write_whole(receipt, json.dumps(stamps))


def read_stamps(receipts: Iterable[str | Path]) -> dict[str, Stamp]:
    """The stamp of each series in these receipts."""
    return {key: stamp for path in receipts for key, stamp in json.loads(Path(path).read_bytes()).items()}


def read_records(receipts: Iterable[str | Path]) -> dict[str, Any]:
    """For each series in these receipts, what the step's `make` returned."""
    return {series: stamp["record"] for series, stamp in read_stamps(receipts).items()}


def series_files(receipt: str | Path, batch: Batch, series: str) -> list[Path]:
    """The paths of `batch["files"]` for one series, in the results that hold the receipt."""
    results = Path(receipt).parents[1]
    return [results / pattern.format(series=series) for pattern in batch["files"]]


def forget(receipt: str | Path, series: str) -> None:
    """Have the series made again when its batch next runs."""
    _stamp_path(Path(receipt), series).unlink(missing_ok=True)


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def _bring_up_to_date(
    receipt: Path, batch: Batch, series: str, recipe: str, make: Callable[[str], object]
) -> Stamp:
    path, files = _stamp_path(receipt, series), series_files(receipt, batch, series)
    if path.exists():
        stamp: Stamp = json.loads(path.read_bytes())
        if stamp["recipe"] == recipe and stamp["size"] == _size(files):
            return stamp
        path.unlink()  # A job that is killed now must not leave new files under the old stamp.
    log.info("making series %s", series)
    for file in files:
        file.parent.mkdir(parents=True, exist_ok=True)
    with writing(*files):
        record = make(series)
        stamp = Stamp(recipe=recipe, size=_size(files), record=record)
        write_whole(path, json.dumps(stamp))
    return stamp


def _stamp_path(receipt: Path, series: str) -> Path:
    return receipt.with_name(receipt.name.partition(".")[0]) / f"{series}.json"


def _size(paths: Iterable[Path]) -> list[int]:
    """Hidden files do not count, since Snakemake leaves one in a folder that is asked for by name."""
    found = (file for path in paths for file in (path.rglob("[!.]*") if path.is_dir() else [path]))
    sizes = [file.stat().st_size for file in found if file.is_file()]
    return [len(sizes), sum(sizes)]
