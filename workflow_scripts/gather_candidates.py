"""Write the tables of all candidates and of each series' outcome."""

from pathlib import Path
from typing import TYPE_CHECKING

from lesionprobe.base.jobs import job
from lesionprobe.detection.outcomes import gather_candidates
from lesionprobe.files.tables import write_table

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]):
    folders = {folder.name: folder for folder in map(Path, snakemake.input.folders)}
    for table, path in zip(gather_candidates(snakemake.input.cohort, folders), snakemake.output, strict=True):
        write_table(table, path)
