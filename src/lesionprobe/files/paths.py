"""The folders that a run writes, relative to its working directory. `results/README.md` describes them."""

from pathlib import Path


class Folder(str):
    """A path that stays text when joined, so that it can hold Snakemake's wildcards.

    >>> LOGS / "embed/{shard}.log"
    'results/logs/embed/{shard}.log'
    """

    def __truediv__(self, rest: str) -> str:
        return f"{self}/{rest}"


RESULTS = Folder("results")
BANKS = Folder(RESULTS / "banks")
BATCHES = Folder(RESULTS / "batches")
CANDIDATES = Folder(RESULTS / "candidates")
DETECTION = Folder(RESULTS / "detection")
EMBEDDINGS = Folder(RESULTS / "embeddings")
FORECASTS = Folder(RESULTS / "forecast")
IMPLANTS = Folder(RESULTS / "implants")
LOGS = Folder(RESULTS / "logs")
MANIFESTS = Folder(RESULTS / "manifests")
OUTLINES = Folder(RESULTS / "outlines")
PARTS = Folder(RESULTS / "parts")
PROVENANCE = Folder(RESULTS / "provenance")
REPORTS = Folder(RESULTS / "reports")
SAMPLES = Folder(RESULTS / "samples")
SCORES = Folder(RESULTS / "scores")
STORES = Folder(RESULTS / "stores")
TABLES = Folder(RESULTS / "tables")
WEIGHTS = Folder(RESULTS / "weights")
OVERLAY = RESULTS / "overlays/{series}.png"


class SeriesStores(dict[str, Path]):
    """The `kind` ("image" or "mask") store of any series, by its id.

    A job finds them from one of its own files, `sibling`, which lies in a folder of the results such as
    `samples` or `tables`. That also holds where a Snakemake module's `prefix` has moved the results.

    >>> SeriesStores("study/results/tables/series.tsv", "image")["0f3a"].as_posix()
    'study/results/stores/0f3a/image.zarr'
    """

    def __init__(self, sibling: str | Path, kind: str) -> None:
        self._folder, self._kind = Path(sibling).parents[1] / Path(STORES).name, kind

    def __missing__(self, series: str) -> Path:
        return self._folder / series / f"{self._kind}.zarr"
