"""Index the cohort's folder."""

from typing import TYPE_CHECKING

from lesionprobe.imaging.scan import scan_cohort
from lesionprobe.jobs import job

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]):
    scan_cohort(snakemake.params.folder, snakemake.output.cohort, **snakemake.params.settings)
