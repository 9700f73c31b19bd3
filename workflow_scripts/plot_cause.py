"""Draw fig7_cause."""

from typing import TYPE_CHECKING

from lesionprobe.figures.mechanism import plot_cause
from lesionprobe.jobs import job
from lesionprobe.tables import read_table

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]):
    plot_cause(read_table(snakemake.input[0]), snakemake.output)
