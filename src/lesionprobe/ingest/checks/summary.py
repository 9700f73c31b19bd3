"""The check that stands between the cohort's tables and any evaluation, and the summary that it gives."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from lesionprobe.base.errors import InputError
from lesionprobe.files.tables import read_table
from lesionprobe.imaging.masks import FROM_LABELS, MaskSettings, matches
from lesionprobe.ingest.checks.cohort_tables import SEPARATOR
from lesionprobe.ingest.checks.guards import WARNING, warnings_in
from lesionprobe.ingest.manifests import CHOOSE, CohortIndex, read_index

_SHOWN = 12  # Lines of one kind. The table has them all.


def check_cohort(
    index_path: str | Path,
    series_path: str | Path,
    lesion_segments: Sequence[str] = (),
    organ_segments: Sequence[str] = (),
    ignore_segments: Sequence[str] = (),
) -> str:
    """A summary of what was read.

    Raises:
        InputError: a damaged file may be any series' SEG, a label is of no one series, a structure set
            leaves open which are the lesions, no series is usable, or a filter matches nothing.
    """
    index = read_index(index_path)
    table = read_table(series_path)
    usable = table[(table.status == "ok") & (table.modality != "SEG")]
    labels = Counter(label for cell in usable.segments if cell for label in cell.split(SEPARATOR))
    check_index(index)
    undecided = table[table.reason.str.contains(CHOOSE, regex=False) & (table.modality != "SEG")]
    if len(undecided):
        opening = "A structure set also outlines the body and the organs, so it cannot be taken whole:"
        raise InputError("\n".join([opening, *_shorten(_reasons(undecided))]))
    details = []
    noted = usable.assign(reason=usable.reason.str.replace(f"(^|; ){WARNING}.*", "", regex=True))
    noted = noted[noted.reason != ""]
    for title, rows in (
        ("Refused", table[table.status == "refused"]),
        ("Skipped", table[table.status == "skipped"]),
        ("Read with a note", noted),
    ):
        details += [f"{title}: {len(rows)}", *_shorten(_reasons(rows))] if len(rows) else []
    if usable.empty:
        opening = f"No usable series was found in {index['folder']}. Check cohort.path, and {series_path}."
        raise InputError("\n".join([opening, *details]))
    if labels and all(label.startswith(FROM_LABELS) for label in labels):
        lesion_segments = ()  # It has nothing to choose among.
    settings = MaskSettings(lesion_segments, organ_segments, ignore_segments=ignore_segments)
    for key in ("lesion_segments", "organ_segments", "ignore_segments"):
        for pattern in getattr(settings, key):
            if not any(matches(label.removeprefix(FROM_LABELS), [pattern]) for label in labels):
                opening = f"The pattern {pattern!r} in cohort.{key} matches no segment. The segments are:"
                raise InputError("\n".join([opening, *(_shorten(sorted(labels)) or ["  none"]), *details]))
    names = [
        f"{label}: {' and '.join(settings.roles(label)) or 'unused'}, in {count} series"
        for label, count in labels.most_common()
    ]
    warnings = warnings_in(usable)
    voxels, counts = usable.lesion_voxels, table.status.value_counts()
    lines = [
        f"Segment names: {len(names)}",
        *_shorten(names),
        *details,
        *([f"Warnings: {len(warnings)}", *_shorten(warnings)] if warnings else []),
        f"Read {len(usable)} series of {usable.patient.nunique()} patients from {index['folder']} "
        f"({int(usable.slices.sum())} slices), skipped {counts.get('skipped', 0)} and refused "
        f"{counts.get('refused', 0)} series or files.",
        f"{(voxels > 0).sum()} series have lesions, {(voxels == 0).sum()} have none, and "
        f"{voxels.isna().sum()} are unlabelled.",
    ]
    return "\n".join(lines) + "\n"


def check_index(index: CohortIndex) -> None:
    """Raises InputError if a file that may be a mask or a label belongs to no one series."""
    if index["blocking"]:
        raise InputError(
            "These files are too damaged to tell which series they belong to, and a series that lost its "
            "SEG could pass as free of lesions. Replace them, or name them in cohort.ignore:\n"
            + "\n".join(_shorten(index["blocking"]))
        )
    if strays := index.get("stray_labels"):
        opening = "These files in labels/ cannot be used, and a correction must not be lost:"
        raise InputError("\n".join([opening, *_shorten(strays)]))


def _reasons(table: pd.DataFrame) -> list[str]:
    """Rows with one reason share a line, so that a note on every picture hides no other."""
    lines = []
    for reason, rows in table[["patient", "modality", "reason"]].fillna("").groupby("reason", sort=False):
        more = f"and {len(rows) - 1} more:" * (len(rows) > 1)
        lines.append(" ".join(filter(None, [rows.patient.iloc[0], rows.modality.iloc[0], more, reason])))
    return lines


def _shorten(lines: Sequence[str]) -> list[str]:
    more = [f"and {len(lines) - _SHOWN} more in series.tsv"] if len(lines) > _SHOWN else []
    return [f"  {line}" for line in [*lines[:_SHOWN], *more]]
