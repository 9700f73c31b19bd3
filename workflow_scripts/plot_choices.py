"""Draw the figures of Gate 1 and of the selectors."""

from typing import TYPE_CHECKING

from lesionprobe.base.jobs import job
from lesionprobe.figures.gate_figure import plot_gate
from lesionprobe.figures.selector_figure import plot_selectors
from lesionprobe.files.tables import read_table

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]):
    roc, selector_values, selectors = map(read_table, snakemake.input)
    plot_gate(roc, snakemake.output.gate)
    plot_selectors(selector_values, selectors, snakemake.output.selectors)
