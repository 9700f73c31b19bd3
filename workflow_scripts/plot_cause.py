"""Draw fig7_cause."""

from typing import TYPE_CHECKING

from lesionprobe.base.jobs import job
from lesionprobe.figures.mechanism_figures import plot_cause
from lesionprobe.files.tables import read_table

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]):
    plot_cause(read_table(snakemake.input[0]), snakemake.output)
