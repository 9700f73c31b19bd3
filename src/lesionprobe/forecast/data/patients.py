"""The table of who is in the forecast study, and who is not and why."""

import json
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from lesionprobe.files.storage import Store


def patient_table(index: str | Path, stores: Iterable[str | Path]) -> pd.DataFrame:
    """A patient without a store is excluded, or is a test patient and so is held back."""
    prepared = {attrs["patient"]: attrs for attrs in (Store(path, "visits").attrs for path in stores)}
    rows = []
    for entry in json.loads(Path(index).read_text(encoding="utf-8")):
        own = prepared.get(entry["patient"], {})
        reason = entry.pop("reason") or own.get("reason", "")
        status = "excluded" if reason else "ok" if own else "held back"
        rows.append({**entry, "status": status, "reason": reason, **own.get("notes", {})})
    return pd.DataFrame(rows)
