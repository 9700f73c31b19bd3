"""Write the latents of one partition."""

from typing import TYPE_CHECKING

from lesionprobe.base.hardware import record_compute
from lesionprobe.base.jobs import job
from lesionprobe.encoders.catalog import Backbone
from lesionprobe.encoders.frozen import FrozenEncoder
from lesionprobe.forecast.cohort import SIDE
from lesionprobe.forecast.data.encoders import SliceEncoder, ThreeDino, VolumeEncoder
from lesionprobe.forecast.data.encoding import encode_patients
from lesionprobe.forecast.stores import save_cohort

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]):
    params, weights = snakemake.params, snakemake.input.weights
    encoder = (
        SliceEncoder(
            FrozenEncoder(Backbone(**params.backbone), weights, SIDE, **params.compute), params.slabs
        )
        if params.backbone
        else VolumeEncoder(ThreeDino(), weights, **params.compute)
    )
    save_cohort(
        encode_patients(encoder, snakemake.input.visits, snakemake.wildcards.partition), snakemake.output[0]
    )
    record_compute(snakemake.output.compute, **params.compute)
