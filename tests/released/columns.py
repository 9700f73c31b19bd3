"""The check that a finished run still has the tables and columns that were released."""

from pathlib import Path

import pyarrow.parquet
from released.kept import RELEASES

OF_THE_PROBE = ("pixels", "untrained")  # fitted only for a cohort with gaps
# CHANGELOG.md has the upgrade step of each.
DROPPED = {
    "tables/suggested.tsv": ["stands_for"],
    "tables/nodules.tsv": [f"{name}_found_at" for name in ("network", "token_probe", *OF_THE_PROBE)],
}


def columns_of(path):
    if path.suffix == ".parquet":
        return pyarrow.parquet.read_schema(path).names
    with path.open(encoding="utf-8") as file:
        return file.readline().rstrip("\n").split("\t")


def assert_released_columns(results_dir, *targets):
    """Each released table in `results_dir` has its columns, and the tables of `targets` are all there.

    The run must be on chest CT, since the patch tables have a column for each of its regions.
    """
    results, lost, checked = Path(results_dir), [], 0
    for release in RELEASES:
        for pattern, table in release.listing("columns").items():
            paths = list(results.glob(pattern))
            if not paths and (makers := set(targets) & set(table["targets"].split())):
                lost.append(f"{min(makers)} no longer writes {pattern} of release {release.name}")
            for path in paths:
                checked, present = checked + 1, columns_of(path) + DROPPED.get(pattern, [])
                if missing := [column for column in table["columns"].split() if column not in present]:
                    name = path.relative_to(results).as_posix()
                    lost.append(f"{name} has lost {', '.join(missing)} of release {release.name}")
    assert not lost, "\n".join(lost)
    assert checked, f"{results} holds no released table"
