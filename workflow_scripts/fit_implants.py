"""Write a backbone's implant probes."""

from typing import TYPE_CHECKING

from lesionprobe.anatomy.scaling import load_scaling
from lesionprobe.base.jobs import job
from lesionprobe.detection.depth_probes import fit_depth_probes
from lesionprobe.encoders.catalog import Backbone
from lesionprobe.encoders.frozen import FrozenEncoder
from lesionprobe.files.paths import SeriesStores
from lesionprobe.files.tables import read_table

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]):
    given, params = snakemake.input, snakemake.params
    backbone = Backbone(**params.backbone)
    encoder = FrozenEncoder(backbone, given.weights, params.grid, size=params.size, **params.compute)
    slices, images = read_table(given.slices), SeriesStores(given.slices, "image")
    scaling = load_scaling(**params.scaling)
    fit_depth_probes(encoder, slices, images, scaling, 0, params.anatomy).save(snakemake.output[0])
