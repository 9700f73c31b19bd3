"""The tables of series and slices."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lesionprobe.base.jobs import progress
from lesionprobe.files.storage import Store
from lesionprobe.files.tables import write_table
from lesionprobe.imaging import images, masks
from lesionprobe.imaging.images import Image
from lesionprobe.imaging.masks import Mask

SERIES_COLUMNS = (
    *("patient", "series", "series_uid", "modality", "status", "reason", "slices", "lesion_voxels"),
    *("labelled", "segments", "scanner", "thickness_mm", "checksum", "file", "split"),
    *("image_checksum", "mask_checksum"),
)
SLICE_COLUMNS = (
    *("patient", "series", "series_uid", "slice_index", "sop_instance_uid", "position_mm"),
    *("lesion_voxels", "lesion_row", "lesion_col", "lesion_mean"),
)
SEPARATOR = " | "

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
        notes = [*entry["notes"], *image.notes, *sorted(set(mask.notes.values()))]
        if mask.annotations and not any(annotation.is_lesion for annotation in mask.annotations):
            notes.append(
                "none of its segments is a lesion, so it counts as "
                f"{'negative' if labelled else 'unlabelled'}"
            )
        row.update(
            status="ok",
            modality=image.modality,
            split=entry.get("split", ""),
            reason="; ".join(notes),
            slices=len(own),
            lesion_voxels=sum(piece["lesion_voxels"] for piece in own) if labelled else None,
            labelled=labelled,
            segments=_labels(mask.annotations),
            scanner=image.scanner,
            thickness_mm=image.thickness_mm,
            checksum=image.checksum,
            image_checksum=image.content_checksum,
            mask_checksum=mask.content_checksum,
        )
        series += [row, *(_seg_row(seg, mask) for seg in entry["segs"])]
        slices += own
    rows = [{"labelled": False, **_printable(row)} for row in series + index["rows"]]
    # Nullable integers keep a count exact where other rows have none.
    counts = {"slices": "Int64", "lesion_voxels": "Int64"}
    write_table(pd.DataFrame(rows, columns=SERIES_COLUMNS).astype(counts), series_path)
    write_table(pd.DataFrame(slices, columns=SLICE_COLUMNS).astype({"lesion_voxels": "Int64"}), slices_path)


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
    return SEPARATOR.join(sorted({annotation.label for annotation in annotations}))


def _printable(row: Row) -> Row:
    """One line of valid UTF-8 per cell, which a file name need not be."""
    return {
        name: " ".join(value.encode(errors="backslashreplace").decode().splitlines())
        if isinstance(value, str)
        else value
        for name, value in row.items()
    }
