"""The name under which a cohort stands in every table, figure and verdict."""

from collections.abc import Iterable

SYNTHETIC = "synthetic phantom"

# Public collections are known by their patient ids, however the files reached the workflow.
_ID_PREFIXES = {
    "SYNTHETIC": SYNTHETIC,
    "LIDC-IDRI-": "LIDC-IDRI",
    "ISPY2-": "I-SPY2",
    "ACRIN-6698-": "I-SPY2",
}


def collection_of(patients: Iterable[str]) -> str:
    found = {
        next((name for prefix, name in _ID_PREFIXES.items() if patient.startswith(prefix)), "own data")
        for patient in patients
    }
    return " and ".join(sorted(found))


def cohort_label(patients: Iterable[str]) -> str:
    """Such as "LIDC-IDRI, 12 patients"."""
    distinct = set(patients)
    return f"{collection_of(distinct)}, {len(distinct)} patients"
