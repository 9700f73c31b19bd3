"""Write one series' scores beside its truth and the controls."""

from typing import TYPE_CHECKING

from lesionprobe.base.jobs import job
from lesionprobe.detection.controls import Controls
from lesionprobe.encoders.catalog import Backbone
from lesionprobe.evaluation.judged import judge_series

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]):
    params = snakemake.params
    controls = Controls(Backbone(**params.backbone), snakemake.input.weights, **params.compute)
    judge_series(
        controls, dict(snakemake.input.items()), params.missing_mask, params.most, snakemake.output[0]
    )
