"""Draw the detector's figure."""

from typing import TYPE_CHECKING

from lesionprobe.figures.detection import plot_detection
from lesionprobe.jobs import job
from lesionprobe.tables import read_table

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]):
    detection, froc, sizes = map(read_table, snakemake.input)
    plot_detection(detection, froc, sizes, snakemake.output)
