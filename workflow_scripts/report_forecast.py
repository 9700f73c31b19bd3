"""Write the page of the audit."""

from pathlib import Path
from typing import TYPE_CHECKING

from lesionprobe.base.jobs import job
from lesionprobe.files.tables import read_table
from lesionprobe.files.written import recorded
from lesionprobe.forecast.audit.report import forecast_page

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]), recorded(snakemake.output):
    Path(snakemake.output[0]).write_text(
        forecast_page(*map(read_table, snakemake.input.tables)).markdown(), encoding="utf-8"
    )
