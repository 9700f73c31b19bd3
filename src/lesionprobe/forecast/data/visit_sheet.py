"""A longitudinal cohort from a sheet with a row for each visit."""

import hashlib
import re
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from lesionprobe.base.errors import InputError
from lesionprobe.files.listing import describe
from lesionprobe.files.sheets import column_name, patient_splits, read_sheet, sheet_path
from lesionprobe.forecast.data.visits import PARTITIONS, Patient, Visit

_SPLITS = {**{name: name for name in PARTITIONS}, "training": "train", "val": "validation"}


def read_patients(sheet: str | Path, visits: Sequence[str], covariates: Sequence[str] = ()) -> list[Patient]:
    """Rows of other `visits` are left out. Covariates are taken from the first two, never from the future."""
    covariates = [column_name(name) for name in covariates]
    lines = read_sheet(sheet, ("patient", "visit", "image"), ("date", "day", "mask", "split", *covariates))
    splits, folder = patient_splits(lines, _SPLITS), Path(sheet).parent
    clock = "day" if any(line.cells["day"] for line in lines) else "date"
    known = {name.casefold(): name for name in visits}
    patients: dict[str, Patient] = {}
    values: dict[tuple[str, str, str], float] = {}
    for where, cells in lines:
        name, visit = cells["patient"], known.get(cells["visit"].casefold())
        patient = patients.setdefault(name, Patient(name, partition=splits.get(name, "")))
        if visit is None:
            continue
        day = _number(where, "day", cells["day"]) if clock == "day" else _date(where, cells["date"])
        mask = describe(folder, sheet_path(cells["mask"])) if cells["mask"] else None
        found = Visit(day, [describe(folder, sheet_path(cells["image"]))], mask)
        if patient.visits.setdefault(visit, found) != found:
            raise InputError(f"{where}: patient {name} has a second visit {visit}.")
        values |= {(name, visit, key): _number(where, key, cells[key]) for key in covariates if cells[key]}
    for name, patient in patients.items():
        for key in covariates:
            value = values.get((name, visits[1], key), values.get((name, visits[0], key)))
            if value is None:
                patient.problem = f"covariate {key} is given at neither {visits[0]} nor {visits[1]}"
            else:
                patient.covariates.append(value)
    return list(patients.values())


def visits_digest(sheet: str | Path, visits: Sequence[str], covariates: Sequence[str]) -> str:
    """Changes when a row changes, or a file that a row names."""
    return hashlib.sha256(ascii(read_patients(sheet, visits, covariates)).encode()).hexdigest()[:16]


def _number(where: str, column: str, cell: str) -> float:
    if not re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", cell):
        raise InputError(
            f"{where}: {column} is {cell!r}. Write a number, with a decimal point and no commas."
        )
    return float(cell)


def _date(where: str, cell: str) -> float:
    try:
        return datetime.fromisoformat(cell.replace("/", "-")).toordinal()
    except ValueError:
        raise InputError(
            f"{where}: date is {cell!r}. Write it as YYYY-MM-DD, since day and month cannot be told apart "
            "otherwise, or give a column 'day'."
        ) from None
