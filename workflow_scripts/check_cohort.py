"""Check the cohort, and keep its summary."""

from pathlib import Path
from typing import TYPE_CHECKING

from lesionprobe.base.jobs import job
from lesionprobe.ingest.summary import check_cohort

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]):
    summary = check_cohort(snakemake.input.cohort, snakemake.input.series, **snakemake.params.settings)
    Path(snakemake.output[0]).write_text(summary, encoding="utf-8")
