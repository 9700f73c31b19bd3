"""Write each image's sizes, and its errors where the detector has not seen its mask."""

from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from lesionprobe.base.jobs import job
from lesionprobe.detection.prediction import open_prediction
from lesionprobe.evaluation.detector.outline_errors import measurement_table
from lesionprobe.figures.outline_examples import chosen_examples, draw_example
from lesionprobe.files.batches import by_series
from lesionprobe.files.paths import IMAGE, MASK, PREDICTION
from lesionprobe.files.tables import read_table, write_table
from lesionprobe.files.written import recorded
from lesionprobe.imaging.images import open_image
from lesionprobe.imaging.masks import open_mask

if TYPE_CHECKING:
    from snakemake.script import snakemake

given = snakemake.input

with job(snakemake.log[0]), recorded(snakemake.output):
    images, masks = by_series(given.images, IMAGE), by_series(given.masks, MASK)
    predictions = by_series(given.predictions, PREDICTION)
    table = measurement_table(read_table(given.series), by_series(given.exports), images, predictions, masks)
    write_table(table, snakemake.output[0])
    (folder := Path(snakemake.output.examples)).mkdir()
    for row in chosen_examples(table).itertuples():
        found = open_prediction(predictions[row.series], image := open_image(images[row.series]))
        truth = open_mask(masks[row.series], image).lesion_voxels() if pd.notna(row.size_error) else None
        draw_example(image, found.outline, truth, found.limits, folder / f"{row.series}.png")
