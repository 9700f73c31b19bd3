"""Draw fig6_cross_objective."""

from typing import TYPE_CHECKING

from lesionprobe.base.jobs import job
from lesionprobe.figures.mechanism_figures import plot_cross_objective
from lesionprobe.files.tables import read_table

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]):
    cross_objective, mechanism, depth = map(read_table, snakemake.input)
    plot_cross_objective(cross_objective, mechanism, depth, snakemake.output)
