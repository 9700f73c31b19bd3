"""Write the scores of one batch of series beside their truth and the controls."""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from lesionprobe.base.hashing import checksum
from lesionprobe.base.jobs import job
from lesionprobe.detection.card import CARD
from lesionprobe.detection.controls import Controls
from lesionprobe.detection.places import EXPORTS, PROBABILITIES, READING, locate
from lesionprobe.detection.refits import Refits
from lesionprobe.evaluation.judged import judge_series
from lesionprobe.files.batches import read_stamps, run_batch, series_files
from lesionprobe.files.paths import SeriesStores

if TYPE_CHECKING:
    from snakemake.script import snakemake

given, receipt, params = snakemake.input, snakemake.output[0], snakemake.params
by_series = {
    "image": SeriesStores(receipt, "image"),
    "mask": SeriesStores(receipt, "mask"),
    "probabilities": locate(PROBABILITIES, params.batch["series"], receipt),
    "reading": locate(READING, params.batch["series"], receipt),
    "candidates": locate(EXPORTS, params.batch["series"], receipt),
}


@cache
def controls() -> Controls:
    return Controls.beside(given.detector, **params.compute, refits=Refits(given.refits, **params.compute))


def make(series: str) -> None:
    paths = {name: str(own[series]) for name, own in by_series.items()} | {"bank": given.bank}
    (output,) = series_files(receipt, params.batch, series)
    judge_series(controls(), paths, params.missing_mask, params.most, output)


with job(snakemake.log[0]):
    masks, exports = read_stamps(given.masks), read_stamps(given.exports)
    common = [Controls.bank_checksum(given.bank), params.missing_mask, params.most, params.compute]
    common += [params.code, params.user_code, *map(checksum, sorted(Path(given.refits).glob(f"*/{CARD}")))]
    run_batch(receipt, params.batch, lambda series: [masks[series], exports[series], common], make)
