"""Draw fig2_gate1_roc."""

from typing import TYPE_CHECKING

from lesionprobe.base.jobs import job
from lesionprobe.figures.gate_figure import plot_gate
from lesionprobe.files.tables import read_table

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]):
    plot_gate(read_table(snakemake.input[0]), snakemake.output)
