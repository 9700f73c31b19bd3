"""Write all outlines, and the tables of all candidates, of each series' outcome and of whom to outline."""

import shutil
from pathlib import Path
from typing import TYPE_CHECKING

from lesionprobe.base.jobs import job
from lesionprobe.detection.exports.outcomes import gather_candidates, gather_outlines
from lesionprobe.detection.head.suggestions import suggest
from lesionprobe.files.batches import by_series, read_records
from lesionprobe.files.tables import read_table, write_table
from lesionprobe.files.written import recorded

if TYPE_CHECKING:
    from snakemake.script import snakemake

given, output = snakemake.input, snakemake.output

with job(snakemake.log[0]), recorded(snakemake.output):
    folders = by_series(given.exports)
    for key, folder in folders.items():
        shutil.copytree(folder, Path(output.candidates, key))
    candidates, series = gather_candidates(read_records(given.images).values(), folders)
    series["outline"] = series.series.map(gather_outlines(folders, Path(output.outlines)))
    suggested = suggest(series, set(read_table(given.taught).patient))
    for table, path in zip((candidates, series, suggested), output.tables, strict=True):
        write_table(table, path)
