"""Write the tokens of a list of slices."""

from typing import TYPE_CHECKING

from lesionprobe.backbones.catalog import Backbone
from lesionprobe.backbones.embedding import embed_slices
from lesionprobe.backbones.encoder import Encoder
from lesionprobe.hardware import record_compute
from lesionprobe.imaging.pictures import Scaling, by_series
from lesionprobe.jobs import job
from lesionprobe.tables import read_table

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]):
    params = snakemake.params
    encoder = Encoder(Backbone(**params.backbone), snakemake.input.weights, params.grid, **params.compute)
    slices, images = read_table(snakemake.input.slices), by_series(snakemake.input.images)
    embed_slices(encoder, slices, images, Scaling(**params.scaling), snakemake.output[0], params.mirrored)
    record_compute(snakemake.output.compute, **params.compute)
