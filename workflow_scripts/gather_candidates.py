"""Write the tables of all candidates and of each series' outcome."""

from typing import TYPE_CHECKING

from lesionprobe.base.jobs import job
from lesionprobe.detection.outcomes import gather_candidates
from lesionprobe.detection.places import EXPORTS, locate
from lesionprobe.files.batches import read_records
from lesionprobe.files.tables import write_table

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]):
    folders = locate(EXPORTS, read_records(snakemake.input.exports), snakemake.input.cohort)
    for table, path in zip(gather_candidates(snakemake.input.cohort, folders), snakemake.output, strict=True):
        write_table(table, path)
