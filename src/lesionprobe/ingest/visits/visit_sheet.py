"""A longitudinal cohort from a sheet with a row for each visit, or with one for each patient."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import median

from lesionprobe.base.errors import InputError
from lesionprobe.files.patient_ids import tidy_id
from lesionprobe.files.sheets import Line, column_name, is_given, patient_splits, read_sheet, sheet_path
from lesionprobe.ingest.finding.cohort_entries import entries_digest
from lesionprobe.ingest.finding.cohort_sheet import OPTIONAL, entry_of
from lesionprobe.ingest.visits.patient import PARTITIONS, Patient, Visit
from lesionprobe.ingest.visits.visit_days import Calendar

_SPLITS = {**{name: name for name in PARTITIONS}, "training": "train", "val": "validation"}
_SPLITS |= {"valid": "validation", "testing": "test"}
_COLUMNS = ("visit", "image", *OPTIONAL, "date", "day", "year", "month")
_FIELD = re.compile(r"{([^{}]+)}")


def read_patients(
    sheet: str | Path, visits: Sequence[str], columns: Mapping[str, str] | None = None
) -> list[Patient]:
    """Each with their three `visits`, or with others in place of those that they missed.

    A patient's `cells` are of the first two, never of the future. `columns` are the config's.
    """
    lines = _renamed_lines(sheet, columns) if columns else _visit_lines(sheet)
    splits, known = patient_splits(lines, _SPLITS), {_visit_key(name): name for name in visits}
    rows: dict[str, dict[str, list[Line]]] = {line.cells["patient"]: defaultdict(list) for line in lines}
    seen = [line for line in lines if is_given(line.cells["image"])]
    unseen = defaultdict(list)
    for line in lines:
        patient_id, typed = line.cells["patient"], line.cells["visit"]
        if is_given(line.cells["image"]):
            if not typed:
                raise InputError(f"{line.where}: visit is empty.")
            rows[patient_id][known.setdefault(_visit_key(typed), typed)].append(line)
        elif typed:
            unseen[patient_id].append(f"{typed} (no image)")
    if seen and not any(visit in own for own in rows.values() for visit in visits):
        raise InputError(
            f"No patient in {sheet} has the visits {', '.join(visits)}. Set forecast.visits to three of "
            f"{', '.join(list(known.values())[3:15])}."
        )
    calendar, patients = Calendar(seen or lines), []
    for name, own in rows.items():
        firsts = {visit: own[visit][0] for visit in _three(own, visits, calendar)}
        days, problem = calendar.days(firsts)
        patient = Patient(name, partition=splits.get(name, ""), problem=problem)
        patient.chosen = list(firsts if len(firsts) == 3 else visits)
        patient.unused = [visit for visit in own if visit not in firsts] + unseen[name]
        for visit in firsts:
            if len({_identity(line) for line in own[visit]}) > 1:
                raise InputError(f"{own[visit][-1].where}: patient {name} has a second visit {visit}.")
            patient.visits[visit] = Visit(
                days.get(visit, 0), replace(entry_of(own[visit], {}), attributes={})
            )
        for line in (line for visit in patient.chosen[1::-1] for line in own.get(visit, [])):
            for column, cell in line.cells.items():
                if cell or column not in _COLUMNS:
                    patient.cells.setdefault(column_name(column), []).append(cell)
        patients.append(patient)
    return patients


def visits_digest(sheet: str | Path, visits: Sequence[str], columns: Mapping[str, str] | None = None) -> str:
    """Changes when a row changes, or a file that a row names."""
    patients = read_patients(sheet, visits, columns)
    entries = [visit.entry for patient in patients for visit in patient.visits.values()]
    return hashlib.sha256(ascii(patients).encode()).hexdigest()[:16] + entries_digest(
        entries, Path(sheet).parent
    )


def common_visits(sheet: str | Path) -> list[str]:
    """The visits that at least half as many patients have as the commonest, in the order of their days.

    Raises InputError if the sheet lists no visits with dates or days.
    """
    lines = [line for line in _visit_lines(sheet) if is_given(line.cells["image"]) and line.cells["visit"]]
    typed = {_visit_key(line.cells["visit"]): line.cells["visit"] for line in lines[::-1]}
    rows: dict[str, dict[str, Line]] = defaultdict(dict)
    for line in lines:
        rows[line.cells["patient"]][typed[_visit_key(line.cells["visit"])]] = line
    if not rows:
        return []
    calendar, since = Calendar(lines), defaultdict(list)
    for days, _ in map(calendar.days, rows.values()):
        for visit, day in days.items():
            since[visit].append(day - min(days.values()))
    counts = Counter(visit for own in rows.values() for visit in own)
    common = [visit for visit in since if 2 * counts[visit] >= max(counts.values())]
    return sorted(common, key=lambda visit: median(since[visit]))


def _visit_key(name: str) -> str:
    """A column of visit numbers with a gap in it is saved as 1.0, 2.0 and so on."""
    return column_name(re.sub(r"^(\d+)[.,]0+$", r"\1", name))


def _three(own: Mapping[str, list[Line]], visits: Sequence[str], calendar: Calendar) -> list[str]:
    """Those of the `visits` that a patient has, and the nearest others. Later ones go before earlier ones."""
    named = [visit for visit in visits if visit in own]
    if len(named) == 3 or len(own) < 3:
        return named
    days, _ = calendar.days({visit: lines[0] for visit, lines in own.items()})
    if len(days) < 3 or set(named) - set(days) or named != sorted(named, key=days.__getitem__):
        return named
    start = days[named[0]] if named else min(days.values())
    others = sorted(
        days.keys() - set(named), key=lambda visit: (days[visit] < start, abs(days[visit] - start), visit)
    )
    return sorted([*named, *others][:3], key=days.__getitem__)


def _renamed_lines(sheet: str | Path, columns: Mapping[str, str]) -> list[Line]:
    """Each of `columns` is another column's name, or a text in which `{name}` stands for that one's cell.

    A file that such a text names and that does not exist counts as a blank cell.
    """
    texts = {name: text if "{" in text else f"{{{text}}}" for name, text in columns.items()}
    wanted = {column_name(name) for text in texts.values() for name in _FIELD.findall(text)}
    first = column_name(next(iter(_FIELD.findall(texts.get("patient", "{patient}"))), "patient"))
    lines, renamed = read_sheet(sheet, [first], further=True), []
    if missing := wanted - set(map(column_name, lines[0].cells)):
        raise InputError(
            f"forecast.cohort.columns: {sheet} has no column {missing.pop()!r}. "
            f"It has {', '.join(lines[0].cells)}."
        )
    for where, typed in lines:
        cells = dict.fromkeys(_COLUMNS, "") | (
            given := {column_name(name): cell for name, cell in typed.items()}
        )
        for name, text in texts.items():
            cells[name] = tidy_id(_FIELD.sub(lambda field, row=given: row[column_name(field[1])], text))  # type: ignore[misc]
            if (
                name in ("image", "mask")
                and "{" in columns[name]
                and not (Path(sheet).parent / cells[name]).exists()
            ):
                cells[name] = ""
        renamed.append(Line(where, cells))
    if not any(line.cells["image"] for line in renamed):
        raise InputError(f"forecast.cohort.columns: no row of {sheet} names an image that exists.")
    return renamed


def _identity(line: Line) -> tuple[str, ...]:
    """Rows that share this give one visit several masks."""
    return sheet_path(line.cells["image"]), line.cells["date"], line.cells["day"]


def _visit_lines(sheet: str | Path) -> list[Line]:
    header = list(map(column_name, read_sheet(sheet, ["patient"], further=True)[0].cells))
    if {"visit", "image"} <= set(header):
        return read_sheet(sheet, ["patient"], _COLUMNS, further=True)
    found = (re.fullmatch(r"image_(.+)|(.+)_image|image(\d+)", name) for name in header)
    visits = [match[match.lastindex or 0] for match in found if match]
    if len(visits) < 2:
        raise InputError(
            f"{sheet} needs the columns visit and image, with a row for each visit. Or give each patient one "
            f"row, with columns such as T0_image, T0_mask and T0_date. It has {', '.join(header)}."
        )
    lines = read_sheet(sheet, ["patient"], ["split"], further=True)
    return [own for line in lines for own in _apart(line, visits)]


def _apart(line: Line, visits: Sequence[str]) -> Iterator[Line]:
    """A row for each visit, which has its own columns, such as `T0_date` or `date_T0`, as `date`."""
    common: dict[str, str] = {}
    own: dict[str, dict[str, str]] = {visit: {"visit": visit} for visit in visits}
    for typed, cell in line.cells.items():
        name = column_name(typed)
        for visit in sorted(visits, key=len, reverse=True):
            word, gap = re.escape(visit), r"_|(?<=[a-z])" if visit.isdecimal() else "_"
            if match := re.fullmatch(rf"{word}_(.+)|(.+?)(?:{gap}){word}", name):
                own[visit][match[1] or match[2]] = cell
                break
        else:
            common[name] = cell
    columns = dict.fromkeys([*_COLUMNS, *(name for cells in own.values() for name in cells)], "")
    # A mask or a date that names no visit is not each visit's.
    common = {
        name: cell for name, cell in common.items() if name in ("split", "modality") or name not in _COLUMNS
    }
    return (Line(line.where, columns | common | cells) for cells in own.values())
