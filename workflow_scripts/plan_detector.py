"""Write whom the detector learns from, and which features it reads."""

from typing import TYPE_CHECKING

from lesionprobe.anatomy.choice import Choice
from lesionprobe.base.jobs import job
from lesionprobe.detection.settings import FitSettings
from lesionprobe.encoders.catalog import Backbone
from lesionprobe.files.batches import by_series
from lesionprobe.files.paths import IMAGE
from lesionprobe.supervision.feature_choice import Candidate
from lesionprobe.supervision.known_masks import known_stores
from lesionprobe.supervision.plan import make_plan

if TYPE_CHECKING:
    from snakemake.script import snakemake

given, params = snakemake.input, snakemake.params

with job(snakemake.log[0]):
    anatomy, candidates = Choice.open(given.anatomy), []
    for entry, weights in zip(params.backbones.values(), given.weights, strict=True):
        settings = FitSettings.of(
            params.detect, anatomy.name, params.method, entry["window"] or params.window
        )
        candidates.append(Candidate(Backbone(**entry), weights, settings))
    images, masks = by_series(given.images, IMAGE), known_stores(given.get("masks"), given.get("slices"))
    make_plan(images, masks, anatomy, candidates, params.detect, **params.compute).save(snakemake.output.plan)
