"""Write a detector with its first stage, and the held-out probes."""

from typing import TYPE_CHECKING

from lesionprobe.anatomy.choice import Choice
from lesionprobe.base.hardware import record_compute
from lesionprobe.base.jobs import job
from lesionprobe.detection.fitting import choose_images, fit_first_stage
from lesionprobe.detection.settings import FeatureChoice, FitSettings
from lesionprobe.encoders.catalog import Backbone
from lesionprobe.files.batches import by_series
from lesionprobe.files.paths import IMAGE
from lesionprobe.supervision.known_masks import known_stores
from lesionprobe.supervision.real_lesions import outlined_volumes

if TYPE_CHECKING:
    from snakemake.script import snakemake

given, output, params = snakemake.input, snakemake.output, snakemake.params

with job(snakemake.log[0]):
    backbone, choice = Backbone(**params.backbone), FeatureChoice(**params.features)
    anatomy, window = Choice.open(given.anatomy).name, backbone.window or params.window
    settings = FitSettings.of(params.detect, anatomy, params.method, window).following(choice)
    stores, masks = by_series(given.images, IMAGE), known_stores(given.get("masks"), given.get("slices"))
    outlined = outlined_volumes(settings.scaling.anatomy, params.labelled, stores, masks)
    images = choose_images(stores.values(), settings)
    model, held_out = fit_first_stage(images, backbone, given.weights, settings, outlined, **params.compute)
    model.save(output.detector)
    held_out.save(output.held_out)
    record_compute(output.compute, model.device, model.encoder.precision)
