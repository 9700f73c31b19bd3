"""Write the latents of one partition."""

from typing import TYPE_CHECKING

from lesionprobe.backbones.catalog import Backbone
from lesionprobe.backbones.encoder import Encoder
from lesionprobe.forecast.cohort import SIDE
from lesionprobe.forecast.data.encoders import SliceEncoder, ThreeDino, VolumeEncoder
from lesionprobe.forecast.data.encoding import encode_patients
from lesionprobe.forecast.stores import save_cohort
from lesionprobe.hardware import record_compute
from lesionprobe.jobs import job

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]):
    params, weights = snakemake.params, snakemake.input.weights
    encoder = (
        SliceEncoder(Encoder(Backbone(**params.backbone), weights, SIDE, **params.compute), params.slabs)
        if params.backbone
        else VolumeEncoder(ThreeDino(), weights, **params.compute)
    )
    save_cohort(
        encode_patients(encoder, snakemake.input.visits, snakemake.wildcards.partition), snakemake.output[0]
    )
    record_compute(snakemake.output.compute, **params.compute)
