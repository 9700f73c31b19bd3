"""Write the tables of series and slices."""

from typing import TYPE_CHECKING

from lesionprobe.imaging.cohort import tabulate_cohort
from lesionprobe.jobs import job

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
