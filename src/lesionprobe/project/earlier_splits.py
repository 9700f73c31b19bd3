"""Stop a run that would move the patients of a split that an earlier release drew.

Those releases put the patients in today's order, and cut it by counts. So some shares give the same split.
"""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lesionprobe.base.cohort_label import SYNTHETIC, collection_of
from lesionprobe.base.errors import InputError
from lesionprobe.base.splits import FORECAST, HOLDOUT, is_evaluated, position, share_between
from lesionprobe.forecast.data.visits import partition_at
from lesionprobe.ingest.visits.visit_sheet import read_patients


def check_earlier_splits(config: Mapping[str, Any], results: Path) -> None:
    """Raises InputError with the setting that keeps the split. A phantom has nobody to hold back."""
    _check_forecast(config["forecast"], results / "forecast/manifests/patients.json")
    if "holdout" in config["depth"]["splits"]:
        _check_holdout(config["depth"]["holdout_share"], results)


def _check_forecast(forecast: Mapping[str, Any], index: Path) -> None:
    entries = json.loads(index.read_bytes()) if index.is_file() and index.stat().st_size else []
    sides = {
        position(entry["patient"], FORECAST): entry["partition"]
        for entry in entries
        if entry["partition"] and "drawn" not in entry and collection_of([entry["patient"]]) != SYNTHETIC
    }
    moved = sum(partition_at(place, forecast["shares"]) != side for place, side in sides.items())
    order = [side for _, side in sorted(sides.items())]
    if not moved or order != sorted(order, key=["test", "validation", "train"].index):  # as a sheet had it
        return
    cohort = forecast["cohort"]
    if (
        cohort["source"] == "sheet"
        and read_patients(cohort["path"], forecast["visits"], cohort["columns"])[0].partition
    ):
        return
    places, tested, held = [0, *sorted(sides), 1], order.count("test"), len(order) - order.count("train")
    test = share_between(*places[tested : tested + 2]) if tested else 0
    validation = round(share_between(max(places[held], test), places[held + 1]) - test, 12)
    raise _would_move(moved, f"forecast.shares to {{validation: {validation}, test: {test}}}", index)


def _check_holdout(share: float, results: Path) -> None:
    samples, series = results / "samples", results / "tables/series.tsv"
    if not (samples / "holdout.teaching.tsv").is_file() or (samples / "holdout.scored.tsv").is_file():
        return
    from lesionprobe.files.tables import read_table  # Every job reads the Snakefile, and pandas loads slowly.

    if series.is_file() and read_table(series).split.notna().any():  # The cohort names its own split.
        return
    bank, everyone = (
        set(read_table(samples / f"{name}.tsv").patient) for name in ("holdout.teaching", "sampled")
    )
    if collection_of(everyone) == SYNTHETIC:
        return
    first = min(position(patient, HOLDOUT) for patient in bank)
    scored = {patient for patient in everyone if position(patient, HOLDOUT) < first}
    if moved := sum(is_evaluated(patient, share) != (patient in scored) for patient in bank | scored):
        last = max((position(patient, HOLDOUT) for patient in scored), default=0)
        raise _would_move(moved, f"depth.holdout_share to {share_between(last, first)}", samples)


def _would_move(count: int, setting: str, stored: Path) -> InputError:
    return InputError(
        f"An earlier release drew this study's split, and {count} of its patients would now change sides. "
        f"To keep the split, set {setting}. To draw it anew, delete {stored}."
    )
