"""The table of who is in the forecast study, and who is not and why."""

import json
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from lesionprobe.forecast.data.prepared_courses import open_patients


def patient_table(index: str | Path, stores: Iterable[str | Path]) -> pd.DataFrame:
    """A row for each course. A patient without a store is excluded, or is a test patient and is held back."""
    prepared = {courses[0].patient: courses for courses in open_patients(stores)}
    rows = []
    for entry in json.loads(Path(index).read_text(encoding="utf-8")):
        reason, entry = (
            entry["reason"],
            {name: entry[name] for name in ("patient", "key", "partition", "visits", "unused_visits")},
        )
        if entry["patient"] not in prepared:
            rows.append({**entry, "status": "excluded" if reason else "held back", "reason": reason})
        for course in prepared.get(entry["patient"], []):
            status = "excluded" if course.reason else "ok"
            rows.append(
                {**entry, "status": status, "reason": course.reason, "course": course.number, **course.notes}
            )
    return pd.DataFrame(rows)
