"""Read a CSV or TSV as a spreadsheet saves it. Every cell stays text."""

import csv
import io
import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple

from lesionprobe.base.errors import InputError


class Line(NamedTuple):
    """`where` names the file and line for a message. `cells` has every known column, "" where absent."""

    where: str
    cells: dict[str, str]


def read_sheet(path: str | Path, required: Sequence[str], optional: Sequence[str] = ()) -> list[Line]:
    """The filled rows below the header, which is the first row that has the `required` columns."""
    try:
        text = Path(path).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text ({error.reason}). Save it as 'CSV UTF-8'.") from error
    for delimiter in ",;\t":
        rows = _rows(path, text, delimiter)
        for start, (_, cells) in enumerate(rows):
            header = [column_name(cell) for cell in cells]
            if set(required) <= set(header):
                _check_header(path, header, [*required, *optional])
                lines = [
                    _line(f"{path}, line {at}", header, row, required, optional)
                    for at, row in rows[start + 1 :]
                ]
                if not lines:
                    raise InputError(f"{path} has a header but no rows.")
                return lines
    raise InputError(
        f"{path} has no header with the columns {', '.join(required)}, separated by commas, semicolons or "
        f"tabs. It starts with {text.strip()[:60]!r}."
    )


def column_name(cell: str) -> str:
    return re.sub(r"[\s_-]+", "_", cell.strip().casefold())


def sheet_path(cell: str) -> str:
    """A path as typed on any system, with forward slashes."""
    return Path(cell.replace("\\", "/")).expanduser().as_posix() if cell else ""


def patient_splits(lines: Sequence[Line], meanings: Mapping[str, str]) -> dict[str, str]:
    """Each patient's `split`, through `meanings`. It is empty if the sheet gives none."""
    splits: dict[str, str] = {}
    for where, cells in lines:
        if given := cells["split"].casefold():
            if given not in meanings:
                raise InputError(f"{where}: split {cells['split']!r} is not one of {', '.join(meanings)}.")
            if splits.setdefault(cells["patient"], meanings[given]) != meanings[given]:
                raise InputError(f"{where}: patient {cells['patient']} is on two sides of the split.")
    for where, cells in lines:
        if splits and cells["patient"] not in splits:
            raise InputError(f"{where}: patient {cells['patient']} has no split, but other patients have.")
    return splits


def _rows(path: str | Path, text: str, delimiter: str) -> list[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        return [(reader.line_num, [cell.strip() for cell in row]) for row in reader if "".join(row).strip()]
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num}: {error}. Is a quote left open?") from error


def _check_header(path: str | Path, header: Sequence[str], known: Collection[str]) -> None:
    """Other columns are the user's own, unless one looks like a known column that is missing."""
    missing = [name for name in known if name not in header]
    for name in header:
        if name in known and header.count(name) > 1:
            raise InputError(f"{path} has two columns named {name!r}.")
        close = get_close_matches(name, missing, 1, 0.75) or [
            other for other in missing if other in name.split("_")
        ]
        if name not in known and close:
            raise InputError(f"{path}: is the column {name!r} meant to be {close[0]!r}? Rename or remove it.")


def _line(
    where: str, header: list[str], row: list[str], required: Sequence[str], optional: Sequence[str]
) -> Line:
    if any(row[len(header) :]):
        raise InputError(
            f"{where} has more cells than the header. Put quotes around a cell that holds the separator."
        )
    given = dict(zip(header, row, strict=False))
    cells = {name: given.get(name, "") for name in (*required, *optional)}
    for name, cell in cells.items():
        if not cell and name in required:
            raise InputError(f"{where}: {name} is empty.")
        if "\n" in cell:
            raise InputError(f"{where}: {name} runs over several lines. Is a quote left open?")
    if "patient" in cells:  # Two ids that look the same must not land on two sides of a split.
        cells["patient"] = " ".join(unicodedata.normalize("NFC", cells["patient"]).split())
    return Line(where, cells)
