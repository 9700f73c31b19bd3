"""Write the scores of one batch of series beside their truth and the controls."""

from pathlib import Path
from typing import TYPE_CHECKING

from lesionprobe.base.jobs import job
from lesionprobe.detection.head.segmentation_head import heads_by_patient
from lesionprobe.detection.model import Model
from lesionprobe.evaluation.detector.controls import Bank, Controls
from lesionprobe.evaluation.detector.refits import Refits
from lesionprobe.evaluation.detector.series_scores import evaluate_series, held_out_prediction
from lesionprobe.files.batches import by_series, fill_batch
from lesionprobe.files.paths import EVALUATION, FEATURE, IMAGE, MASK, PREDICTION
from lesionprobe.files.storage import Source

if TYPE_CHECKING:
    from snakemake.script import snakemake

given, params = snakemake.input, snakemake.params


def make(series: str, folder: Path) -> None:
    paths: dict[str, Source] = {name: of_kind[series] for name, of_kind in stores.items()}
    paths["prediction"] = held_out_prediction(detector, heads, paths)
    evaluate_series(controls, bank, paths, params.missing_mask).save(folder / EVALUATION)


with job(snakemake.log[0]):
    stores = {
        "image": by_series(given.images, IMAGE),
        "mask": by_series(given.masks, MASK),
        "prediction": by_series(given.predictions, PREDICTION),
        "features": by_series(given.features, FEATURE),
    }
    model, bank = (
        Model.load(given.detector, **params.compute, trust=True),
        Bank.open(Path(given.controls, "bank.zarr")),
    )
    detector, heads = (
        Model.load(given.final, **params.compute, trust=True),
        heads_by_patient(given.get("heads")),
    )
    controls = Controls(model, Refits(given.controls, **params.compute))
    fill_batch(snakemake.output[0], stores["image"], make)
