"""The results of the forecast's test patients, which the report shows but never asks for."""

import json
from collections.abc import Iterable
from pathlib import Path


def current_test(results: Path, provenance: Iterable[str | Path]) -> dict[str, list[Path]]:
    """Their `tables`, `figures` and `provenance`, unless they are of other settings or patients.

    `provenance` has the files of the studies that are reported.
    """
    found = {
        "tables": [results / "tables/contrasts_test.tsv"],
        "figures": [results / "figures/fig8_contrasts_test.png"],
        "provenance": [results / "provenance/forecast_test.json"],
    }
    own = [Path(path) for path in provenance if Path(path).stem == "forecast"]
    if not own or not all(path.exists() for (path,) in found.values()):
        return {}
    then, now = (json.loads(path.read_bytes())["config"]["forecast"] for path in (*found["provenance"], *own))
    encoded = (results / "forecast/latents/train.zarr/zarr.json").stat().st_mtime
    return found if then == now and found["tables"][0].stat().st_mtime >= encoded else {}
