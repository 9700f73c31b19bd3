"""Join the parts of a table, which jobs write as `{backbone}/{split}/{table}.tsv`."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from lesionprobe.tables import read_table


def gather(parts: Iterable[str | Path], cohort: str) -> pd.DataFrame:
    tables = []
    for path in map(Path, parts):
        table = read_table(path)
        table.insert(0, "backbone", path.parent.parent.name)
        table.insert(1, "split", path.parent.name)
        tables.append(table.assign(cohort=cohort))
    return pd.concat(tables, ignore_index=True)
