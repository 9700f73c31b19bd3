"""Draw Dice against the number of outlined patients."""

from typing import TYPE_CHECKING

from lesionprobe.base.jobs import job
from lesionprobe.figures.label_curve_figure import plot_label_curve
from lesionprobe.figures.settings import FigureSettings
from lesionprobe.files.tables import read_table

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]):
    settings = FigureSettings(**snakemake.params.look)
    curve, detection = map(read_table, snakemake.input)
    plot_label_curve(curve, detection, snakemake.output, settings)
