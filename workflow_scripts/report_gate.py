"""Write the Gate 1 report."""

from pathlib import Path
from typing import TYPE_CHECKING

from lesionprobe.base.jobs import job
from lesionprobe.evaluation.gates.gate_page import gate_page
from lesionprobe.files.tables import read_table
from lesionprobe.files.written import recorded

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]), recorded(snakemake.output):
    Path(snakemake.output[0]).write_text(
        gate_page(*map(read_table, snakemake.input.tables)).markdown(), encoding="utf-8"
    )
