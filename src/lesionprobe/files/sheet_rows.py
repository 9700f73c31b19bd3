"""The cells of a CSV, a TSV or a workbook, as text."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from datetime import datetime, time
from pathlib import Path
from typing import Any, NamedTuple

from lesionprobe.base.errors import InputError

_WORKBOOK_BYTES = 100e6  # Unpacked. That is about 100,000 rows of 20 columns.


class Row(NamedTuple):
    """`where` names the file and the line. `problem` stops the reading if the row is below the header."""

    where: str
    cells: list[str]
    problem: str = ""


def text_rows(path: str | Path, text: str, delimiter: str) -> list[Row]:
    """The filled rows. One in which a stray quote has swallowed other cells has a `problem`."""
    lines = io.StringIO(text).readlines()
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows, start, spaced = [], 0, False
    try:
        for cells in reader:
            own = lines[start : reader.line_num]
            problem = ""
            if _runs_on(own, cells, delimiter, spaced):
                problem = "a quote opens a cell that runs over the cells after it. Is a quote left open?"
            elif len(own) == 1 and len(cells) > 1:
                spaced = own[0].count(f"{delimiter} ") >= len(cells) - 1
            if "".join(cells).strip():
                rows.append(Row(f"{path}, line {start + 1}", [cell.strip() for cell in cells], problem))
            start = reader.line_num
    except csv.Error as error:
        raise InputError(f"{path}, line {start + 1}: {error}. Is a quote left open?") from error
    return rows


def _runs_on(lines: list[str], cells: list[str], delimiter: str, spaced: bool) -> bool:
    """A note may have several lines, but its quotes are then in order and its lines are not rows."""
    if len(lines) == 1:
        return (
            bool(cells)
            and lines[0].count('"') % 2 == 1
            and delimiter in cells[-1]
            and not _closed(lines, delimiter)
        )
    # Prose has a space after its commas. Rows have none, unless the sheet is typed with them.
    separator = re.compile(re.escape(delimiter) + ("" if spaced else "(?! )"))
    # Two quotes in one column, such as ditto marks, enclose a whole row's worth of separators.
    swallowed = any("\n" in cell and len(separator.findall(cell)) >= max(len(cells) - 1, 1) for cell in cells)
    return swallowed or not _closed(lines, delimiter)


def _closed(lines: list[str], delimiter: str) -> bool:
    tight = [re.sub(f'" +(?={delimiter}|$)', '"', line) for line in lines]
    try:
        list(csv.reader(tight, delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:
        return False
    return True


def workbook_rows(path: str | Path) -> dict[str, list[Row]]:
    """The filled rows of each visible worksheet of an .xlsx file, by its name."""
    try:
        with zipfile.ZipFile(path) as archive, warnings.catch_warnings():
            if sum(member.file_size for member in archive.infolist()) > _WORKBOOK_BYTES:
                raise ValueError(f"it unpacks to more than {_WORKBOOK_BYTES / 1e6:.0f} MB")
            parts = [archive.read(name) for name in archive.namelist() if "worksheets/" in name]
            warnings.simplefilter("ignore")  # They are about styles and validations, which are not read.
            merged, computed = (
                any(re.search(tag, part) for part in parts) for tag in (b"mergeCell ", b"[<:]f[ >]")
            )
            return dict(_worksheets(path, merged, computed))
    except Exception as error:  # openpyxl passes on whatever its parsers raise.
        raise InputError(
            f"{path} cannot be read as a workbook: {error}. Save it as .xlsx or 'CSV UTF-8'."
        ) from error


def _worksheets(path: str | Path, merged: bool, computed: bool) -> Iterator[tuple[str, list[Row]]]:
    from openpyxl import load_workbook  # Slow to load, and most sheets are text.

    content = Path(path).read_bytes()
    values = load_workbook(io.BytesIO(content), read_only=True, data_only=True)
    # Only this slower form tells of merged cells and formulas.
    layout = load_workbook(io.BytesIO(content)) if merged or computed else None
    for sheet in values.worksheets:
        if sheet.sheet_state != "visible":
            continue
        sheet.reset_dimensions()  # Some programs declare too few rows.
        grid: dict[int, dict[int, str]] = {}
        problems = {}
        for cell in (cell for row in sheet.iter_rows() for cell in row if hasattr(cell, "row")):
            if cell.value is not None:
                grid.setdefault(cell.row, {})[cell.column] = _shown(cell.value, cell.number_format)
            elif computed and layout and cell.data_type == "n" and layout[sheet.title][cell.coordinate].value:
                grid.setdefault(cell.row, {})[cell.column] = "="
                problems[cell.row] = (
                    f"the formula in {cell.coordinate} has no value yet. Open the workbook and save it."
                )
        for area in layout[sheet.title].merged_cells.ranges if layout else ():
            value = grid.get(area.min_row, {}).get(area.min_col, "")
            for at in grid.keys() & range(area.min_row, area.max_row + 1):
                grid[at][area.min_col] = value
        yield (
            sheet.title,
            [
                Row(
                    f"{path}, row {at}",
                    [cells.get(n + 1, "") for n in range(max(cells))],
                    problems.get(at, ""),
                )
                for at, cells in sorted(grid.items())
                if any(cells.values())
            ],
        )


def _shown(value: Any, number_format: str | None) -> str:
    """A whole number keeps the zeros and letters of its format. A date is YYYY-MM-DD in any locale."""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime):
        return value.date().isoformat() if value.time() == time() else value.isoformat(" ", "seconds")
    if not isinstance(value, int | float):
        return str(value).strip()
    if not 0 <= value < 1e18 or value != int(value):
        return f"{value:.15g}"
    pieces = re.findall(r'"[^"]*"|\\.|.', number_format or "")
    if "0" not in pieces or any(len(piece) == 1 and piece not in "0-" for piece in pieces):
        return str(int(value))
    digits = list(str(int(value)).zfill(pieces.count("0")))
    spare = len(digits) - pieces.count("0")
    places = iter(["".join(digits[: spare + 1]), *digits[spare + 1 :]])
    return "".join(next(places) if piece == "0" else piece.strip('"').removeprefix("\\") for piece in pieces)
