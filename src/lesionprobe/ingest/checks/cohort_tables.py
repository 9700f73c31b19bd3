"""The tables of series and slices."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from lesionprobe.files.tables import write_table
from lesionprobe.ingest.checks.copies import copied_patients
from lesionprobe.ingest.checks.guards import WARNING, unaccepted
from lesionprobe.ingest.checks.series_facts import (
    SegmentFacts,
    SeriesFacts,
    SliceFacts,
    StoredFacts,
)
from lesionprobe.ingest.finding.attributes import PREFIX
from lesionprobe.ingest.manifests import CohortIndex, IndexEntry, ListedRow

SERIES_COLUMNS = (
    *("patient", "series", "series_uid", "modality", "status", "reason", "slices", "lesion_voxels"),
    *("labelled", "segments", "scanner", "thickness_mm", "checksum", "file", "split", "channels", "boxed"),
    *("image_checksum", "mask_checksum"),  # The last: `read_table` takes what follows for attributes.
)
SLICE_COLUMNS = (
    *("patient", "series", "series_uid", "slice_index", "sop_instance_uid", "position_mm"),
    *("lesion_voxels", "lesion_row", "lesion_col", "lesion_mean", "boxed"),
)
SEPARATOR = " | "

Row = dict[str, Any]


def write_cohort_tables(
    index: CohortIndex,
    facts: Mapping[str, SeriesFacts],
    missing_mask: str,
    series_path: str | Path,
    slices_path: str | Path,
    accept: Collection[str] = (),
) -> None:
    """Write both tables, whatever was refused. `facts` are by the id of each series in the index.

    `accept` names the checks of `guards` that only warn.
    """
    series: list[Mapping[str, Any]] = []
    slices: list[Row] = []
    further = _attribute_names(index)
    copies = copies_among(index["series"], facts, missing_mask, accept)
    for entry in index["series"]:
        row: Row = {name: entry[name] for name in ("patient", "series", "series_uid", "modality", "file")}
        row |= {further[name]: cell for name, cell in entry.get("attributes", {}).items()}
        known = facts[entry["series"]]
        copied = {"same_pixels": copies[entry["patient"]]} if entry["patient"] in copies else {}
        if reason := series_refusal(entry, known, missing_mask, accept) or unaccepted(
            entry["file"], copied, accept
        ):
            series.append({**row, "status": "refused", "reason": reason})
            for seg in entry["segs"]:
                why = known["problems"].get(seg["file"], f"{seg['file']}: its series is refused")
                series.append({**seg, "status": "refused", "reason": why})
            continue
        stored = known["stored"]
        labelled = stored["labelled"] or missing_mask == "negative"
        own = list(_slice_rows(entry["series"], stored, labelled))
        notes = [*entry["notes"], *stored["image_notes"], *sorted(set(stored["mask_notes"].values()))]
        if stored["segments"] and not any(segment["is_lesion"] for segment in stored["segments"]):
            notes.append(
                "none of its segments is a lesion, so it counts as "
                f"{'negative' if labelled else 'unlabelled'}"
            )
        notes += [WARNING + text for text in (stored["failed"] | copied).values()]
        row.update(
            stored["columns"],
            status="ok",
            split=entry.get("split", ""),
            reason="; ".join(sorted(notes, key=lambda note: note.startswith(WARNING))),
            slices=len(own),
            lesion_voxels=sum(piece["lesion_voxels"] for piece in own) if labelled else None,
            labelled=labelled,
            segments=_labels(stored["segments"]),
        )
        series += [row, *(_seg_row(seg, stored) for seg in entry["segs"])]
        slices += own
    rows = [{"labelled": False, "boxed": False, **_printable(row)} for row in [*series, *index["rows"]]]
    # Nullable integers keep a count exact where other rows have none.
    counts = {"slices": "Int64", "lesion_voxels": "Int64"}
    write_table(pd.DataFrame(rows, columns=[*SERIES_COLUMNS, *further.values()]).astype(counts), series_path)
    write_table(pd.DataFrame(slices, columns=SLICE_COLUMNS).astype({"lesion_voxels": "Int64"}), slices_path)


def copies_among(
    entries: Sequence[IndexEntry],
    facts: Mapping[str, SeriesFacts],
    missing_mask: str,
    accept: Collection[str],
) -> dict[str, str]:
    """What is wrong with each patient who shares pixels with another, in the series that are not refused."""
    digests, hashes = defaultdict[str, set[str]](set), []
    for entry in entries:
        if not series_refusal(entry, known := facts[entry["series"]], missing_mask, accept):
            digests[entry["patient"]].update(known["stored"]["digests"])
            hashes.append((entry["patient"], known["stored"]["perceptual_hash"]))
    return copied_patients(digests, [pair for pair in hashes if pair[1]])


def series_refusal(entry: IndexEntry, facts: SeriesFacts, missing_mask: str, accept: Collection[str]) -> str:
    """Why a series is refused, whatever the others hold, or ""."""
    if facts["reason"]:
        return facts["reason"]
    stored = facts["stored"]
    if missing_mask == "negative" and entry["doubt"] and not stored["labelled"]:
        return (
            f"it cannot count as negative: the mask {entry['doubt']} may belong to it. If it does not, name "
            "it in cohort.ignore or move it"
        )
    return unaccepted(entry["file"], stored["failed"], [*accept, *stored["stated"]])


def _attribute_names(index: CohortIndex) -> dict[str, str]:
    """Each attribute's column. A name that is taken, or that a spreadsheet would run, gets a prefix."""
    columns: dict[str, str] = {}
    for name in dict.fromkeys(name for entry in index["series"] for name in entry.get("attributes", {})):
        column = name
        while column in SERIES_COLUMNS or column in columns.values() or column.startswith(tuple("=+-@")):
            column = PREFIX + column
        columns[name] = column
    return columns


def _slice_rows(key: str, stored: StoredFacts, labelled: bool) -> Iterator[Row]:
    common: Row = {"patient": stored["patient"], "series": key, "series_uid": stored["series_uid"]}
    common["boxed"] = stored["columns"]["boxed"]
    for index, values in enumerate(stored["slices"]):
        row = {**common, "slice_index": index, **SliceFacts(*values)._asdict()}
        yield row if labelled else {**row, "lesion_voxels": None}


def _seg_row(seg: ListedRow, stored: StoredFacts) -> Row:
    """A SEG's `lesion_voxels` is the sum over its lesion segments, as a count made on the file would be."""
    own = [segment for segment in stored["segments"] if segment["source"] == seg["file"]]
    return {
        **seg,
        "reason": stored["mask_notes"].get(seg["file"], ""),
        "lesion_voxels": sum(segment["voxels"] for segment in own if segment["is_lesion"]),
        "segments": _labels(own),
    }


def _labels(segments: Sequence[SegmentFacts]) -> str:
    return SEPARATOR.join(sorted({segment["label"] for segment in segments}))


def _printable(row: Mapping[str, Any]) -> Row:
    """One line of valid UTF-8 per cell, which a file name need not be."""
    return {
        name: " ".join(value.encode(errors="backslashreplace").decode().splitlines())
        if isinstance(value, str)
        else value
        for name, value in row.items()
    }
