"""Index a cohort from any source, with the study's labels. The workflow and the review page start here."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lesionprobe.files.listing import File
from lesionprobe.files.paths import LABELS
from lesionprobe.ingest.dicom.index_dicom import scan_cohort
from lesionprobe.ingest.finding.attributes import add_attributes, attributes_path
from lesionprobe.ingest.finding.cohort_entries import write_entries
from lesionprobe.ingest.finding.cohort_files import match_files
from lesionprobe.ingest.finding.cohort_sheet import scan_sheet
from lesionprobe.ingest.finding.labels import add_labels


def scan_study(
    source: str, path: str, cohort: Mapping[str, Any], index: Path, only: list[File] | None = None
) -> None:
    """Write the `index` and its manifests. `cohort` is the config's, and `only` lists a download."""
    exclude, ignore = cohort["exclude"], cohort["ignore"]
    reading: dict[str, Any] = {
        key: cohort.get(key)
        for key in ("modality", "channel", "tolerance_mm", "attributes", "picture_window")
    }
    if source == "sheet":
        scan_sheet(path, index, exclude=exclude, **reading)
    elif source == "files":
        found = match_files(
            path, cohort["images"], cohort.get("masks"), ignore, cohort.get("channel"), cohort["patients"]
        )
        tables = [
            attributes_path(cohort[key], path).resolve() for key in ("attributes", "patients") if cohort[key]
        ]
        rows = found.rows(lambda file: bool(tables) and Path(path, file).resolve() in tables)
        write_entries(found.entries, path, index, origin=path, exclude=exclude, rows=rows, **reading)
    else:
        scan_cohort(
            path,
            index,
            ignore,
            exclude,
            cohort["tolerance_mm"],
            only,
            cohort["modality"],
            cohort.get("channel"),
        )
        add_attributes(index, cohort["attributes"], path)
    add_labels(index, LABELS, exclude)
