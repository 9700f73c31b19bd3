"""Write each image's sizes, and its errors where the detector has not seen its mask."""

from typing import TYPE_CHECKING

from lesionprobe.base.jobs import job
from lesionprobe.evaluation.detector.outline_errors import measurement_table
from lesionprobe.files.batches import by_series
from lesionprobe.files.paths import IMAGE, MASK, PREDICTION
from lesionprobe.files.tables import read_table, write_table
from lesionprobe.files.written import recorded

if TYPE_CHECKING:
    from snakemake.script import snakemake

given = snakemake.input

with job(snakemake.log[0]), recorded(snakemake.output):
    stores = (
        by_series(given.images, IMAGE),
        by_series(given.predictions, PREDICTION),
        by_series(given.masks, MASK),
    )
    write_table(
        measurement_table(read_table(given.series), by_series(given.exports), *stores), snakemake.output[0]
    )
