"""Write the probabilities of one batch of series."""

from pathlib import Path
from typing import TYPE_CHECKING

from lesionprobe.base.hashing import checksum
from lesionprobe.base.jobs import job
from lesionprobe.detection.card import CARD, read_card
from lesionprobe.detection.outliner import final_outliner, open_outliners
from lesionprobe.detection.places import READING, locate
from lesionprobe.detection.readings import finish_series
from lesionprobe.files.batches import read_records, read_stamps, run_batch, series_files

if TYPE_CHECKING:
    from snakemake.script import snakemake

given, receipt, params = snakemake.input, snakemake.output[0], snakemake.params
paths = locate(READING, params.batch["series"], receipt)


def make(series: str) -> list[float] | None:
    fold = fold_of.get(images[series].get("patient"))
    (output,) = series_files(receipt, params.batch, series)
    return finish_series(paths[series], final if fold is None else held_out[str(fold)], most_strange, output)


with job(snakemake.log[0]):
    images, readings = read_records(given.images), read_stamps(given.readings)
    final, (held_out, fold_of) = final_outliner(given.detector), open_outliners(given.outliners)
    most_strange = read_card(given.detector)["strangeness"]
    # The card holds the checksum of the final outliner.
    common = [checksum(Path(given.detector, CARD)), checksum(given.outliners), params.code]
    run_batch(receipt, params.batch, lambda series: [readings[series], common], make)
