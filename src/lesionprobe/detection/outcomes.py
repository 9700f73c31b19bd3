"""A folder of results for each series of a cohort, and the tables that join them."""

import json
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from lesionprobe.detection.candidates import TABLE
from lesionprobe.files.tables import read_table

OUTCOME = "outcome.json"


def write_outcome(folder: Path, status: str, reason: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / OUTCOME).write_text(json.dumps({"status": status, "reason": reason}), encoding="utf-8")


def gather_candidates(index: str | Path, folders: Mapping[str, Path]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """All candidates, and a row for each series of the cohort's `index`. `folders` are by series."""
    series, tables = [], []
    for entry in json.loads(Path(index).read_text(encoding="utf-8"))["series"]:
        folder = folders[entry["series"]]
        row = {name: entry[name] for name in ("patient", "series", "series_uid")}
        row |= json.loads((folder / OUTCOME).read_text(encoding="utf-8"))
        if row["status"] == "ok":
            tables.append(read_table(folder / TABLE).assign(series=entry["series"]))
            row["candidates"] = len(tables[-1])
        series.append(row)
    return pd.concat(tables, ignore_index=True), pd.DataFrame(series)
