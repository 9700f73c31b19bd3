"""Write the latents of one partition."""

from typing import TYPE_CHECKING

from lesionprobe.base.hardware import record_compute
from lesionprobe.base.jobs import job
from lesionprobe.encoders.catalog import Backbone
from lesionprobe.encoders.running.frozen import FrozenEncoder
from lesionprobe.forecast.cohort import SIDE
from lesionprobe.forecast.data.encoders import SliceEncoder, ThreeDino, VolumeEncoder, check_block
from lesionprobe.forecast.data.encoding import Encode, encode_patients, encode_uncovered
from lesionprobe.forecast.data.prepared_courses import open_patients
from lesionprobe.forecast.stores import save_cohort

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]):
    params, weights = snakemake.params, snakemake.input.weights
    encoder: Encode
    if params.backbone:
        frozen = FrozenEncoder(
            Backbone(**params.backbone), weights, SIDE, blocks=params.block, **params.compute
        )
        check_block(params.block, frozen.depth)
        encoder, precision = SliceEncoder(frozen, params.slabs), frozen.precision
    else:
        encoder = volumes = VolumeEncoder(ThreeDino(), weights, block=params.block, **params.compute)
        precision = volumes.precision
    earlier, partition = snakemake.input.get("earlier", []), snakemake.wildcards.partition
    patients = list(open_patients([*earlier, *snakemake.input.visits]))
    visits = [course for courses in patients[len(earlier) :] for course in courses]
    uncovered = encode_uncovered(encoder, visits) if params.audited else None
    save_cohort(encode_patients(encoder, visits, partition), snakemake.output[0], uncovered)
    record_compute(snakemake.output.compute, params.compute["device"], precision)
