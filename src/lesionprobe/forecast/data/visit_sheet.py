"""A longitudinal cohort from a sheet with a row for each visit."""

import hashlib
import os
from collections.abc import Callable, Sequence
from pathlib import Path

from lesionprobe.base.errors import InputError
from lesionprobe.files.listing import describe
from lesionprobe.files.sheet_values import date_orders, decimal_marks, read_date, read_number
from lesionprobe.files.sheets import Line, column_name, is_given, patient_splits, read_sheet, sheet_path
from lesionprobe.forecast.data.visits import PARTITIONS, Patient, Visit
from lesionprobe.ingest.volumes.volume_names import companions

_SPLITS = {**{name: name for name in PARTITIONS}, "training": "train", "val": "validation"}
_SPLITS |= {"valid": "validation", "testing": "test"}


def read_patients(sheet: str | Path, visits: Sequence[str], covariates: Sequence[str] = ()) -> list[Patient]:
    """Rows of other `visits` are left out. Covariates are taken from the first two, never from the future."""
    covariates = [column_name(name) for name in covariates]
    optional = ("date", "day", "mask", "split", *covariates)
    lines = read_sheet(sheet, ("patient", "visit", "image"), optional, further=True)
    splits, folder = patient_splits(lines, _SPLITS), Path(sheet).parent
    filled = {name for line in lines for name, cell in line.cells.items() if is_given(cell)}
    clock = "day" if "day" in filled else "date"
    for key in (clock, *covariates):
        if key not in filled:
            raise InputError(
                f"{sheet} has no filled column {key!r}{' or ' + repr('day') if key == 'date' else ''}. "
                f"It has {', '.join(sorted(filled))}."
            )
    read = {key: _column_reader(lines, key) for key in (clock, *covariates)}
    known = {name.casefold(): name for name in visits}
    patients: dict[str, Patient] = {}
    values: dict[tuple[str, str, str], float] = {}
    for where, cells in lines:
        name, visit = cells["patient"], known.get(cells["visit"].casefold())
        patient = patients.setdefault(name, Patient(name, partition=splits.get(name, "")))
        if visit is None or not is_given(cells["image"]):
            continue
        if not is_given(cells[clock]):
            patient.problem = f"visit {visit} has no {clock}"
            continue
        day = read[clock](where, cells[clock])
        mask = describe(folder, sheet_path(cells["mask"])) if is_given(cells["mask"]) else None
        image = sheet_path(cells["image"])
        # The `.raw` or `.img` of a header follows the image, so that a change to it is noticed.
        beside = (path for name in (image, mask and mask.path) if name for path in companions(folder / name))
        names = [image, *(os.path.relpath(path, folder) for path in beside)]
        found = Visit(day, [describe(folder, name) for name in names], mask)
        if patient.visits.setdefault(visit, found) != found:
            raise InputError(f"{where}: patient {name} has a second visit {visit}.")
        values |= {
            (name, visit, key): read[key](where, cells[key]) for key in covariates if is_given(cells[key])
        }
    for name, patient in patients.items():
        for key in covariates:
            value = values.get((name, visits[1], key), values.get((name, visits[0], key)))
            if value is None:
                missing = f"covariate {key} is given at neither {visits[0]} nor {visits[1]}"
                patient.problem = patient.problem or missing
            else:
                patient.covariates.append(value)
    return list(patients.values())


def visits_digest(sheet: str | Path, visits: Sequence[str], covariates: Sequence[str]) -> str:
    """Changes when a row changes, or a file that a row names."""
    return hashlib.sha256(ascii(read_patients(sheet, visits, covariates)).encode()).hexdigest()[:16]


def _column_reader(lines: Sequence[Line], column: str) -> Callable[[str, str], float]:
    """Reads a cell as a number, or a date as a day. The whole column settles what one cell leaves open."""
    cells = [line.cells[column] for line in lines]
    orders, marks = date_orders(cells), decimal_marks(cells)

    def read(where: str, cell: str) -> float:
        try:
            return read_date(cell, orders).toordinal() if column == "date" else read_number(cell, marks)
        except ValueError as error:
            raise InputError(f"{where}: {column} is {cell!r}. {error}") from None

    return read
