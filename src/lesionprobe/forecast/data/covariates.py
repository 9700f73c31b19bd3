"""Clinical covariates, from a sheet of visits or a table of attributes into each patient's context."""

from collections.abc import Mapping, Sequence
from typing import Any

from lesionprobe.base.errors import InputError
from lesionprobe.base.jobs import log
from lesionprobe.files.sheet_values import decimal_marks, read_number
from lesionprobe.files.sheets import column_name, given_values
from lesionprobe.ingest.finding.attributes import find_attributes
from lesionprobe.ingest.visits.patient import Patient

_KEY = "forecast.cohort.attributes"
_MOST_CATEGORIES = 20


def add_covariates(
    patients: Sequence[Patient], cohort: Mapping[str, Any], names: Sequence[str], stratum: str | None = None
) -> None:
    """Append the columns `names` to each patient's covariates. `cohort` is the config's `forecast.cohort`.

    A column of words gives a 0 or 1 for each word. A patient without a value is excluded, and so is one
    without any in the column `stratum`.
    """
    if table := cohort.get("attributes"):
        found = find_attributes(table, cohort.get("path", "."), [(one.name, "") for one in patients], _KEY)
        for patient, (row, note) in zip(patients, found, strict=True):
            patient.cells |= {column_name(key): [cell] for key, cell in row.items()}
            if note:
                log.info("%s: %s", patient.name, note)
    if stratum:
        words = _cells(patients, stratum, "stratum")[0]
        spelled = {cell.casefold(): cell for cell in sorted(words.values(), reverse=True)}
        for patient in patients:
            patient.stratum = spelled.get(words.get(patient.name, "").casefold(), "")
            patient.problem = patient.problem or (
                "" if patient.stratum else f"stratum {stratum} is not given"
            )
    for name in names:
        firsts, given = _cells(patients, name, "covariates")
        values = _encoded(name, firsts, decimal_marks(given))
        for patient in patients:
            patient.covariates += values.get(patient.name, [])
            if patient.name not in values:
                patient.problem = patient.problem or f"covariate {name} is not given"


def _cells(patients: Sequence[Patient], name: str, key: str) -> tuple[dict[str, str], set[str]]:
    """By patient, their first cell of that column that has a value. And all such cells."""
    cells = {patient.name: patient.cells.get(column_name(name), []) for patient in patients}
    if not (given := given_values([cell for own in cells.values() for cell in own])):
        known = ", ".join(dict.fromkeys(key for patient in patients for key in patient.cells))
        raise InputError(
            f"forecast.{key}: no table has a filled column {name!r}. "
            + (f"There are {known}." if known else f"Name one in {_KEY}.")
        )
    return {patient: cell for patient, own in cells.items() for cell in own[::-1] if cell in given}, given


def _encoded(name: str, cells: Mapping[str, str], marks: set[str]) -> dict[str, list[float]]:
    """By patient, the number in their cell or the indicators of its word."""
    numbers, unread = {}, {}
    for patient, cell in cells.items():
        try:
            numbers[patient] = [read_number(cell, marks)]
        except ValueError as error:
            unread[patient] = error
    if not unread:
        return numbers
    words = sorted({cell.casefold() for cell in cells.values()})
    # "51 y" is a number that was typed with its unit, and no category. "2+" is a grade.
    if (numbers or all(word[0].isdigit() for word in words)) and not all(
        cells[one][-1] == "+" for one in unread
    ):
        patient, error_of = next(iter(unread.items()))
        raise InputError(
            f"The covariate {name} of {patient} is {cells[patient]!r}. {error_of} For categories, start each "
            "with a letter."
        )
    if len(words) > _MOST_CATEGORIES:
        raise InputError(
            f"The covariate {name} has {len(words)} different words. Group them into {_MOST_CATEGORIES}."
        )
    log.info("covariate %s has the categories %s", name, ", ".join(words))
    return {patient: [float(cell.casefold() == word) for word in words] for patient, cell in cells.items()}
