"""Draw the forest plot."""

from typing import TYPE_CHECKING

from lesionprobe.figures.forecast import plot_contrasts
from lesionprobe.jobs import job
from lesionprobe.tables import read_table

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]):
    plot_contrasts(read_table(snakemake.input[0]), snakemake.output)
