"""Draw the detector's figure."""

from typing import TYPE_CHECKING

from lesionprobe.base.jobs import job
from lesionprobe.detection.card import read_card
from lesionprobe.figures.detection_figure import plot_detection
from lesionprobe.files.tables import read_table

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]):
    detection, froc, sizes = map(read_table, snakemake.input.tables)
    plot_detection(
        detection, froc, sizes, snakemake.output, read_card(snakemake.input.detector)["traits"]["noun"]
    )
