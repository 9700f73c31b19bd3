"""Write a backbone's implant probes."""

from typing import TYPE_CHECKING

from lesionprobe.base.jobs import job
from lesionprobe.detection.depth_probes import fit_depth_probes
from lesionprobe.encoders.catalog import Backbone
from lesionprobe.encoders.frozen import Encoder
from lesionprobe.files.tables import read_table
from lesionprobe.imaging.pictures import Scaling, by_series

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]):
    params = snakemake.params
    encoder = Encoder(Backbone(**params.backbone), snakemake.input.weights, params.grid, **params.compute)
    slices, images = read_table(snakemake.input.slices), by_series(snakemake.input.images)
    fit_depth_probes(encoder, slices, images, Scaling(**params.scaling), seed=0).save(snakemake.output[0])
