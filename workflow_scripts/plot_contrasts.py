"""Draw the forest plot."""

from typing import TYPE_CHECKING

from lesionprobe.base.jobs import job
from lesionprobe.figures.forecast_figure import plot_contrasts
from lesionprobe.figures.settings import FigureSettings
from lesionprobe.files.tables import read_table

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]):
    settings = FigureSettings(**snakemake.params.look)
    plot_contrasts(read_table(snakemake.input[0]), snakemake.output, settings)
