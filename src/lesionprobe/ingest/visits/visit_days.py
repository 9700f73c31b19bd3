"""The days of a patient's visits, from the columns `date` and `day` of a sheet."""

import re
from collections.abc import Mapping, Sequence
from itertools import pairwise

from lesionprobe.base.errors import InputError
from lesionprobe.files.sheet_values import date_orders, decimal_marks, read_date, read_number
from lesionprobe.files.sheets import Line, is_given

_MOST_YEARS = 30


class Calendar:
    """The whole sheet settles what one cell leaves open, such as whether its day or its month comes first."""

    def __init__(self, lines: Sequence[Line]) -> None:
        self._orders = date_orders([line.cells["date"] for line in lines])
        self._marks = decimal_marks([line.cells["day"] for line in lines])
        timed = [line for line in lines if is_given(line.cells["date"]) or is_given(line.cells["day"])]
        if not timed:
            raise InputError(f"{lines[0].where}: the sheet has no filled column 'date' or 'day'.")
        both = [(date, line.cells["day"]) for line in timed if (date := self._date(line))]
        alike = [day.lstrip("0") == str(date[1]) for date, day in both if is_given(day)]
        self._is_of_month = len(alike) > 1 and all(alike)  # Then `day` only repeats a part of the date.

    def days(self, rows: Mapping[str, Line]) -> tuple[dict[str, float], str]:
        """The day of each of one patient's visits, and what is wrong with them, or ""."""
        dates = {visit: float(date[0]) for visit, line in rows.items() if (date := self._date(line))}
        counted = {visit: day for visit, line in rows.items() if (day := self._day(line)) is not None}
        days = max(dates, counted, key=len)
        for earlier, later in pairwise(visit for visit in rows if visit in dates and visit in counted):
            by_date, by_day = (clock[later] - clock[earlier] for clock in (dates, counted))
            if abs(by_date - by_day) > 1:
                return days, (
                    f"visit {later} is {by_day:g} days after {earlier} by the column day, and {by_date:g} by "
                    "the column date. Mend one, or rename it"
                )
        if missing := [visit for visit in rows if visit not in days]:
            return days, f"visit {missing[0]} has no {'date' if dates and days is dates else 'day'}"
        if days and (years := (max(days.values()) - min(days.values())) / 365.25) > _MOST_YEARS:
            return days, f"its visits span {years:.0f} years. Is a date or a day mistyped?"
        return days, ""

    def _date(self, line: Line) -> tuple[int, int] | None:
        """Its number, and its day of the month."""
        cell, parts = line.cells["date"], [line.cells[name] for name in ("year", "month", "day")]
        if not is_given(cell) and re.fullmatch(r"\d{4}", parts[0]) and all(map(is_given, parts)):
            cell = "-".join(parts)
        try:
            date = read_date(cell, self._orders) if is_given(cell) else None
        except ValueError as error:
            raise InputError(f"{line.where}: date is {cell!r}. {error}") from None
        return (date.toordinal(), date.day) if date else None

    def _day(self, line: Line) -> float | None:
        if self._is_of_month or not is_given(cell := line.cells["day"]):
            return None
        try:
            if re.fullmatch(r"(19|20)\d{6}", cell):
                raise ValueError("That is a date.")
            if not self._marks and re.fullmatch(r"[1-9]\d?\.\d{3}", cell):
                raise ValueError("Among whole days its point may group thousands. Leave it out, or add a 0.")
            return read_number(cell, self._marks)
        except ValueError as error:
            raise InputError(
                f"{line.where}: day is {cell!r}. {error} A column of dates must be named date."
            ) from None
