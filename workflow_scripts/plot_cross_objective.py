"""Draw fig6_cross_objective."""

from typing import TYPE_CHECKING

from lesionprobe.figures.mechanism import plot_cross_objective
from lesionprobe.jobs import job
from lesionprobe.tables import read_table

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]):
    cross_objective, mechanism, depth = map(read_table, snakemake.input)
    plot_cross_objective(cross_objective, mechanism, depth, snakemake.output)
