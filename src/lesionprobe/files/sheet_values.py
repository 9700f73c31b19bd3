"""Numbers and dates as people type them. What can be read in two ways is refused."""

import re
from collections.abc import Collection
from contextlib import suppress
from datetime import date, datetime

_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_TIME = r"(?:[ T,]+\d{1,2}:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]m)?)?"
_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)" + _TIME, re.IGNORECASE)
_YEAR_LAST = re.compile(r"(\d\d?)[-/.] ?(\d\d?)[-/.] ?(\d{4})" + _TIME, re.IGNORECASE)
_NAMED = ("%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y", "%b %d %y", "%d %B %Y", "%B %d %Y", "%d %B %y")


def decimal_marks(column: Collection[str]) -> set[str]:
    """Which of the point and the comma a column uses where it cannot be grouping thousands."""
    certain = (cell for cell in column if _NUMBER.fullmatch(cell) and not _GROUPED.fullmatch(cell))
    return {mark for cell in certain for mark in ".," if mark in cell}


def read_number(cell: str, marks: Collection[str] = ()) -> float:
    """A number with a decimal point or comma. `marks` are its column's `decimal_marks`.

    Raises:
        ValueError: with the cure.

    Example:
        >>> read_number("51,5")
        51.5
    """
    cell = cell.replace("\u2212", "-")
    if not _NUMBER.fullmatch(cell):
        raise ValueError("Write a number, with no unit and no mark between its thousands.")
    if _GROUPED.fullmatch(cell) and ("," in cell) != (set(marks) == {","}):
        raise ValueError("Its mark may be a decimal point or group thousands. Leave it out, or add a 0.")
    return float(cell.replace(",", "."))


def date_orders(column: Collection[str]) -> set[str]:
    """`day` if a date of the column can only have its day first, and `month` likewise."""
    dates = [match for cell in column if (match := _YEAR_LAST.fullmatch(cell))]
    return {first for match in dates for first, at in (("day", 1), ("month", 2)) if int(match[at]) > 12}


def read_date(cell: str, orders: Collection[str] = ()) -> date:
    """A date with its year first or its month's English name, or one whose column's `date_orders` settle it.

    Raises:
        ValueError: with the cure.

    Example:
        >>> read_date("4 Mar 2021")
        datetime.date(2021, 3, 4)
    """
    with suppress(ValueError):
        return datetime.fromisoformat(cell.replace("/", "-")).date()
    with suppress(ValueError):
        if match := _YEAR_FIRST.fullmatch(cell):
            return date(*map(int, match.groups()))
        if match := _YEAR_LAST.fullmatch(cell):
            first, second, year = map(int, match.groups())
            # Those who write dates with points put the day first.
            known = set(orders) or ({"day"} if cell[len(match[1])] == "." or first == second else set())
            if len(known) == 1:
                return date(year, second, first) if "day" in known else date(year, first, second)
    words = re.findall(
        r"\d+|[a-z]+", re.sub(rf"(?<=\d)(st|nd|rd|th)\b|(?<=sep)t\b|{_TIME}$", "", cell.lower())
    )
    for form in _NAMED:
        with suppress(ValueError):
            return datetime.strptime(" ".join(words), form).date()
    raise ValueError("Write it as YYYY-MM-DD or as 4 Mar 2021, so that day and month can be told apart.")
