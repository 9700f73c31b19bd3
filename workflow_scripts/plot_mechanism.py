"""Draw fig4_mechanism."""

from typing import TYPE_CHECKING

from lesionprobe.base.jobs import job
from lesionprobe.figures.mechanism_figures import plot_mechanism
from lesionprobe.files.tables import read_table

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]):
    mechanism, depth = map(read_table, snakemake.input)
    plot_mechanism(mechanism, depth, snakemake.output)
