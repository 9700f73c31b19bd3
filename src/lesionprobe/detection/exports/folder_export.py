"""Write the results for a folder of new images: a folder for each, and all outlines and tables together."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from lesionprobe.base.errors import InputError
from lesionprobe.detection.exports.export import export
from lesionprobe.detection.exports.outcomes import gather_outlines
from lesionprobe.detection.measurements import MEASUREMENTS, SIZES
from lesionprobe.detection.new_images import Predictor
from lesionprobe.detection.postprocessing.candidates import COLUMNS, TABLE
from lesionprobe.files.tables import read_table, write_table
from lesionprobe.ingest.finding.loose_images import Listing

SUMMARY, BY_IMAGE, OUTLINES = "images.tsv", "images", "outlines"
OF_FOLDER = (SUMMARY, TABLE, MEASUREMENTS, BY_IMAGE, OUTLINES)
_COLUMNS = ["image", "status", "reason", "warning", "candidates", "outlined_voxels", "outline", "confidence"]


def export_folder(
    predictor: Predictor, listing: Listing, out: Path, outlined: int, formats: Sequence[str]
) -> pd.DataFrame:
    """Write `OF_FOLDER`, and return the summary, which has a row for every image and for what was skipped."""
    rows, folders, tables = [], {}, []
    for name, found in predictor.of_each(listing):
        if isinstance(found, InputError):
            rows.append({"image": name, "status": "refused", "reason": str(found)})
            continue
        folders[name] = out / BY_IMAGE / name
        rows.append({"image": name, **export(found, folders[name], outlined, formats, file_order=True)})
        tables.append(read_table(folders[name] / TABLE).assign(image=name))
    rows += [{"image": name, "status": "skipped", "reason": why} for name, why in listing.skipped.items()]
    summary = pd.DataFrame({"warning": ""} | row for row in rows).reindex(columns=_COLUMNS)
    summary["outline"] = summary.image.map(gather_outlines(folders, out / OUTLINES))
    write_table(summary, out / SUMMARY)
    write_table(pd.concat(tables or [pd.DataFrame(columns=[*COLUMNS, "image"])]), out / TABLE)
    sizes = [read_table(folder / MEASUREMENTS).assign(image=name) for name, folder in folders.items()]
    write_table(
        pd.concat(sizes or [pd.DataFrame(columns=["patient", "image", "source", "confidence", *SIZES])]),
        out / MEASUREMENTS,
    )
    return summary
