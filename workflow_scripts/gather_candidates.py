"""Write all outlines, and the tables of all candidates, of each series' outcome and of whom to outline."""

from pathlib import Path
from typing import TYPE_CHECKING

from lesionprobe.base.jobs import job
from lesionprobe.detection.outcomes import gather_candidates, gather_outlines
from lesionprobe.detection.places import EXPORTS, locate
from lesionprobe.detection.suggestions import suggest
from lesionprobe.files.batches import read_records
from lesionprobe.files.tables import read_table, write_table

if TYPE_CHECKING:
    from snakemake.script import snakemake

given, output = snakemake.input, snakemake.output

with job(snakemake.log[0]):
    folders = locate(EXPORTS, sorted(read_records(given.exports)), given.cohort)
    candidates, series = gather_candidates(given.cohort, folders)
    series["outline"] = series.series.map(gather_outlines(folders, Path(output.outlines)))
    suggested = suggest(series, read_records(given.detected), set(read_table(given.taught).patient))
    for table, path in zip((candidates, series, suggested), output.tables, strict=True):
        write_table(table, path)
