"""Write the tables of series and slices."""

from typing import TYPE_CHECKING

from lesionprobe.base.jobs import job
from lesionprobe.files.batches import read_records
from lesionprobe.ingest.cohort_tables import write_cohort_tables
from lesionprobe.ingest.manifests import read_index

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]):
    write_cohort_tables(
        read_index(snakemake.input.cohort),
        read_records(snakemake.input.masks),
        snakemake.params.missing_mask,
        snakemake.output.series,
        snakemake.output.slices,
    )
