"""Join the parts of a table, which jobs write as `parts/{backbone}[/{split}]/{table}.tsv`."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from lesionprobe.files.tables import read_table


def gather(parts: Iterable[str | Path], cohort: str) -> pd.DataFrame:
    tables = []
    for path in map(Path, parts):
        folders = path.parent.parts[path.parts.index("parts") + 1 :]
        table = read_table(path)
        for place, (column, name) in enumerate(zip(("backbone", "split"), folders, strict=False)):
            table.insert(place, column, name)
        tables.append(table.assign(cohort=cohort))
    return pd.concat(tables, ignore_index=True)
