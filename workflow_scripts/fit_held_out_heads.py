"""Write a head for each fold of the labelled patients, which has not seen their outlines."""

from typing import TYPE_CHECKING

from lesionprobe.base.jobs import job
from lesionprobe.detection.head.segmentation_head import save_heads
from lesionprobe.supervision.plan import Plan
from lesionprobe.supervision.stored_trainer import stored_trainer

if TYPE_CHECKING:
    from snakemake.script import snakemake

given, params = snakemake.input, snakemake.params

with job(snakemake.log[0]):
    trainer = stored_trainer(given, params.detect, params.compute)
    save_heads(snakemake.output[0], *trainer.cross_fit(Plan.open(given.plan).labelled))
