"""Write the candidates of one batch of series in every format, or why there are none."""

from typing import TYPE_CHECKING

from lesionprobe.base.jobs import job
from lesionprobe.detection.exports.export import ExportSettings, export_stored
from lesionprobe.detection.places import PROBABILITIES, locate
from lesionprobe.files.batches import read_stamps, run_batch, series_files
from lesionprobe.files.paths import SeriesStores

if TYPE_CHECKING:
    from snakemake.script import snakemake

receipt, params = snakemake.output[0], snakemake.params
probabilities = locate(PROBABILITIES, params.batch["series"], receipt)


def make(series: str) -> None:
    image, (folder,) = SeriesStores(receipt, "image")[series], series_files(receipt, params.batch, series)
    export_stored(image, probabilities[series], folder, ExportSettings(**params.settings))


with job(snakemake.log[0]):
    images, found = read_stamps(snakemake.input.images), read_stamps(snakemake.input.probabilities)
    common = [params.settings, params.code]
    run_batch(receipt, params.batch, lambda series: [images[series], found[series], common], make)
