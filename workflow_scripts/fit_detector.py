"""Write the fitted detector, the held-out probes and the bank of the knn control."""

from typing import TYPE_CHECKING

from lesionprobe.backbones.catalog import Backbone
from lesionprobe.detection.cohort import fitting_images
from lesionprobe.detection.controls import Controls
from lesionprobe.detection.detector import save_detector, save_held_out
from lesionprobe.detection.features import LungEncoder
from lesionprobe.detection.fitting import fit_detector
from lesionprobe.detection.settings import FitSettings
from lesionprobe.hardware import record_compute
from lesionprobe.imaging.pictures import by_series
from lesionprobe.jobs import job

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]):
    backbone, weights, compute = (
        Backbone(**snakemake.params.backbone),
        snakemake.input.weights,
        snakemake.params.compute,
    )
    settings = FitSettings.from_config(snakemake.params.settings)
    images = fitting_images(snakemake.input.cohort, by_series(snakemake.input.images), settings.scans)
    fit = fit_detector(images, LungEncoder(backbone, weights, settings.cut, **compute), settings)
    save_detector(snakemake.output.detector, fit, backbone, weights, settings)
    save_held_out(snakemake.output.held_out, fit)
    Controls(backbone, weights, **compute).write_bank(images, settings.seed, snakemake.output.bank)
    record_compute(snakemake.output.compute, **compute)
