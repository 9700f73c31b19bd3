"""Write the tables of series and slices."""

from typing import TYPE_CHECKING

from lesionprobe.base.jobs import job
from lesionprobe.ingest.cohort_tables import tabulate_cohort

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]):
    tabulate_cohort(
        snakemake.input.cohort,
        snakemake.input.images,
        snakemake.input.masks,
        snakemake.params.missing_mask,
        snakemake.output.series,
        snakemake.output.slices,
    )
