"""Write the readings of one batch of series."""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from lesionprobe.base.hardware import record_compute
from lesionprobe.base.hashing import checksum
from lesionprobe.base.jobs import job
from lesionprobe.detection.apply import read_series
from lesionprobe.detection.card import CARD
from lesionprobe.detection.fitted_detector import Detector
from lesionprobe.files.batches import read_records, run_batch, series_files
from lesionprobe.files.paths import SeriesStores

if TYPE_CHECKING:
    from snakemake.script import snakemake

given, receipt, params = snakemake.input, snakemake.output[0], snakemake.params


@cache
def detector() -> Detector:
    return Detector(given.detector, **params.compute, trust=True)  # The run's own config named its code.


def make(series: str) -> None:
    reading, compute = series_files(receipt, params.batch, series)
    read_series(detector(), given.held_out, SeriesStores(receipt, "image")[series], reading)
    record_compute(compute, params.compute["device"], detector().precision)


with job(snakemake.log[0]):
    images = read_records(given.images)
    # The card holds the checksums of the backbone and the probe.
    common = [checksum(Path(given.detector, CARD)), params.compute, params.code, params.user_code]
    run_batch(receipt, params.batch, lambda series: [images[series], common], make)
