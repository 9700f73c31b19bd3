"""The tables of series and slices, and the check that stands between them and any evaluation."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lesionprobe.errors import InputError
from lesionprobe.imaging import images, masks
from lesionprobe.imaging.images import Image
from lesionprobe.imaging.masks import Mask, matches
from lesionprobe.jobs import progress
from lesionprobe.storage import Store
from lesionprobe.tables import read_table, write_table

SERIES_COLUMNS = (
    *("patient", "series", "series_uid", "modality", "status", "reason", "slices", "lesion_voxels"),
    *("labelled", "segments", "scanner", "thickness_mm", "checksum", "file"),
)
SLICE_COLUMNS = (
    *("patient", "series", "series_uid", "slice_index", "sop_instance_uid", "position_mm"),
    *("lesion_voxels", "lesion_row", "lesion_col", "lesion_mean"),
)
_SEPARATOR = " | "
_SHOWN = 20  # Lines of one kind in the summary. The table has them all.

Row = dict[str, Any]


def tabulate_cohort(
    index_path: str | Path,
    image_paths: Sequence[str | Path],
    mask_paths: Sequence[str | Path],
    missing_mask: str,
    series_path: str | Path,
    slices_path: str | Path,
) -> None:
    """Write both tables, whatever was refused. The stores come in the order of the index."""
    index = json.loads(Path(index_path).read_text(encoding="utf-8"))
    series: list[Row] = []
    slices: list[Row] = []
    stores = list(zip(index["series"], image_paths, mask_paths, strict=True))
    for entry, image_path, mask_path in progress(stores, "tabulating series"):
        row = {name: entry[name] for name in ("patient", "series", "series_uid", "modality", "file")}
        store = Store(mask_path, masks.KIND)  # It is refused, too, when its image is.
        reason = store.attrs.get("reason", "")
        if not reason and missing_mask == "negative" and entry["doubt"] and not entry["segs"]:
            reason = f"it cannot count as negative: the unpaired SEG {entry['doubt']} may belong to it"
        if reason:
            series.append({**row, "status": "refused", "reason": reason})
            for seg in entry["segs"]:
                why = store.attrs["problems"].get(seg["file"], f"{seg['file']}: its series is refused")
                series.append({**seg, "status": "refused", "reason": why})
            continue
        image = Image(Store(image_path, images.KIND))
        mask = Mask(store, image)
        labelled = mask.labelled or missing_mask == "negative"
        own = list(_slice_rows(entry["series"], image, mask, labelled))
        notes = [*entry["notes"], *sorted(set(mask.notes.values()))]
        if mask.labelled and not any(annotation.is_lesion for annotation in mask.annotations):
            notes.append("none of its segments is a lesion, so it counts as negative")
        row.update(
            status="ok",
            reason="; ".join(notes),
            slices=len(own),
            lesion_voxels=sum(piece["lesion_voxels"] for piece in own) if labelled else None,
            labelled=labelled,
            segments=_labels(mask.annotations),
            scanner=image.scanner,
            thickness_mm=image.thickness_mm,
            checksum=image.checksum,
        )
        series += [row, *(_seg_row(seg, mask) for seg in entry["segs"])]
        slices += own
    rows = [{"labelled": False, **_printable(row)} for row in series + index["rows"]]
    # Nullable integers keep a count exact where other rows have none.
    counts = {"slices": "Int64", "lesion_voxels": "Int64"}
    write_table(pd.DataFrame(rows, columns=SERIES_COLUMNS).astype(counts), series_path)
    write_table(pd.DataFrame(slices, columns=SLICE_COLUMNS).astype({"lesion_voxels": "Int64"}), slices_path)


def check_cohort(
    index_path: str | Path,
    series_path: str | Path,
    lesion_segments: Sequence[str] = (),
    organ_segments: Sequence[str] = (),
) -> str:
    """A summary of what was read.

    Raises:
        InputError: a damaged file may be any series' SEG, no series is usable, or a filter matches nothing.
    """
    index = json.loads(Path(index_path).read_text(encoding="utf-8"))
    table = read_table(series_path)
    usable = table[(table.status == "ok") & (table.modality != "SEG")]
    labels = Counter(label for cell in usable.segments if cell for label in cell.split(_SEPARATOR))
    if index["blocking"]:
        raise InputError(
            "These files are too damaged to tell which series they belong to, and a series that lost its "
            "SEG could pass as free of lesions. Replace them, or name them in cohort.ignore:\n"
            + "\n".join(_shorten(index["blocking"]))
        )
    details = []
    noted = usable[usable.reason != ""]
    for title, lines in (
        ("Refused", _reasons(table[table.status == "refused"])),
        ("Skipped", _reasons(table[table.status == "skipped"])),
        ("Read with a note", _reasons(noted)),
    ):
        details += [f"{title}: {len(lines)}", *_shorten(lines)] if lines else []
    if usable.empty:
        opening = f"No usable CT or MR series was found in {index['folder']}; see {series_path}."
        raise InputError("\n".join([opening, *details]))
    for key, patterns in (("lesion_segments", lesion_segments), ("organ_segments", organ_segments)):
        for pattern in patterns:
            if not any(matches(label, [pattern]) for label in labels):
                opening = f"The pattern {pattern!r} in cohort.{key} matches no segment. The segments are:"
                raise InputError("\n".join([opening, *(_shorten(sorted(labels)) or ["  none"]), *details]))
    names = [
        f"{label}: {_role(label, lesion_segments, organ_segments)}, in {count} series"
        for label, count in labels.most_common()
    ]
    voxels = usable.lesion_voxels
    lines = [
        f"Read {len(usable)} series of {usable.patient.nunique()} patients from {index['folder']}: "
        f"{int(usable.slices.sum())} slices.",
        f"{(voxels > 0).sum()} series have lesions, {(voxels == 0).sum()} have none, and "
        f"{voxels.isna().sum()} are unlabelled.",
        f"Segment names: {len(names)}",
        *_shorten(names),
        *details,
    ]
    return "\n".join(lines) + "\n"


def _slice_rows(key: str, image: Image, mask: Mask, labelled: bool) -> Iterator[Row]:
    with_lesion = set(mask.lesion_slices)
    for index, (uid, position) in enumerate(zip(image.sop_instance_uids, image.grid.positions, strict=True)):
        row = {
            "patient": image.patient,
            "series": key,
            "series_uid": image.series_uid,
            "slice_index": index,
            "sop_instance_uid": uid,
            "position_mm": position,
            "lesion_voxels": 0 if labelled else None,
        }
        if index in with_lesion:
            rows, columns = np.nonzero(mask.readers(index))
            mean = image.read(index)[rows, columns].mean(dtype=np.float64)
            row.update(
                lesion_voxels=len(rows), lesion_row=rows.mean(), lesion_col=columns.mean(), lesion_mean=mean
            )
        yield row


def _seg_row(seg: Row, mask: Mask) -> Row:
    """A SEG's `lesion_voxels` is the sum over its lesion segments, as a count made on the file would be."""
    own = [annotation for annotation in mask.annotations if annotation.source == seg["file"]]
    return {
        **seg,
        "reason": mask.notes.get(seg["file"], ""),
        "lesion_voxels": sum(annotation.voxels for annotation in own if annotation.is_lesion),
        "segments": _labels(own),
    }


def _labels(annotations: Sequence[masks.Annotation]) -> str:
    return _SEPARATOR.join(sorted({annotation.label for annotation in annotations}))


def _role(label: str, lesion_segments: Sequence[str], organ_segments: Sequence[str]) -> str:
    if matches(label, lesion_segments):
        return "lesion"
    if matches(label, organ_segments):
        return "organ"
    return "unused" if lesion_segments else "lesion"


def _printable(row: Row) -> Row:
    """One line of valid UTF-8 per cell, which a file name need not be."""
    return {
        name: " ".join(value.encode(errors="backslashreplace").decode().splitlines())
        if isinstance(value, str)
        else value
        for name, value in row.items()
    }


def _reasons(table: pd.DataFrame) -> list[str]:
    rows = table[["patient", "modality", "reason"]].fillna("").astype(str)
    return [" ".join(filter(None, row)) for row in rows.itertuples(index=False)]


def _shorten(lines: Sequence[str]) -> list[str]:
    more = [f"and {len(lines) - _SHOWN} more in series.tsv"] if len(lines) > _SHOWN else []
    return [f"  {line}" for line in [*lines[:_SHOWN], *more]]
