"""Draw fig3_selectors."""

from typing import TYPE_CHECKING

from lesionprobe.base.jobs import job
from lesionprobe.figures.selector_figure import plot_selectors
from lesionprobe.files.tables import read_table

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]):
    selector_values, selectors = map(read_table, snakemake.input)
    plot_selectors(selector_values, selectors, snakemake.output)
