"""Write the bank of the control `knn`, and any controls that repeat the probe's training."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from lesionprobe.base.jobs import job, progress
from lesionprobe.detection.fitting import choose_images
from lesionprobe.detection.model import Model
from lesionprobe.detection.settings import FitSettings
from lesionprobe.evaluation.detector.controls import Controls
from lesionprobe.evaluation.detector.refits import fit_control
from lesionprobe.files.batches import by_series
from lesionprobe.files.paths import IMAGE
from lesionprobe.files.tables import read_table

if TYPE_CHECKING:
    from snakemake.script import snakemake

given, folder, params = snakemake.input, Path(snakemake.output[0]), snakemake.params

with job(snakemake.log[0]):
    model = Model.load(given.first, **params.compute, trust=True)
    settings = FitSettings.of(params.detect, model.metadata["anatomy"], **model.metadata["scaling"])
    settings = replace(settings, views=model.metadata["settings"]["views"])
    images = choose_images(by_series(given.images, IMAGE).values(), settings)
    Controls(model).write_bank(images, settings.seed, folder / "bank.zarr")
    if model.recipe.baselines and model.probe and read_table(given.slices).lesion_voxels.notna().any():
        for name in progress(params.controls, "controls"):
            fit_control(name, model, images, settings, folder / name)
