"""Draw fig2_gate1_roc."""

from typing import TYPE_CHECKING

from lesionprobe.figures.gate import plot_gate
from lesionprobe.jobs import job
from lesionprobe.tables import read_table

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]):
    plot_gate(read_table(snakemake.input[0]), snakemake.output)
