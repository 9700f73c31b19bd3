"""Where the detector's results for each series lie. Snakemake loads this at every start, so it is light."""

from collections.abc import Iterable
from pathlib import Path

from lesionprobe.files.paths import CANDIDATES, DETECTION, PROVENANCE, RESULTS

PROBABILITIES = DETECTION / "{series}/probabilities.zarr"
READING = DETECTION / "{series}/reading.zarr"
COMPUTE = PROVENANCE / "jobs/detect/{series}.json"
EXPORTS = CANDIDATES / "{series}"
JUDGED = DETECTION / "{series}/judged.zarr"


def locate(pattern: str, series: Iterable[str], sibling: str | Path) -> dict[str, Path]:
    """One of the patterns above for each series, in the results where `sibling` lies one folder deep.

    >>> locate(EXPORTS, ["0f3a"], "study/results/tables/series.tsv")["0f3a"].as_posix()
    'study/results/candidates/0f3a'
    """
    results, rest = Path(sibling).parents[1], pattern.removeprefix(RESULTS / "")
    return {one: results / rest.format(series=one) for one in series}
