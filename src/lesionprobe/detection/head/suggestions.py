"""Which patients to check first: those whose automatic outlines are the most doubtful."""

from collections.abc import Collection

import pandas as pd

COUNT = 5
COLUMNS = ["rank", "patient", "series", "series_uid", "confidence"]


def suggest(series: pd.DataFrame, done: Collection[str]) -> pd.DataFrame:
    """The `COLUMNS` for up to five patients who are not `done`, each with their least confident series.

    `series` has those columns but for the rank. One that was refused has no confidence.
    """
    rows = series[series.confidence.notna() & ~series.patient.isin(list(done))]
    rows = rows.sort_values("confidence", kind="stable").drop_duplicates("patient").head(COUNT)
    return rows.assign(rank=range(1, len(rows) + 1))[COLUMNS]
