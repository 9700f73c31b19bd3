"""Write a backbone's checked weights."""

from typing import TYPE_CHECKING

from lesionprobe.backbones.catalog import Backbone
from lesionprobe.backbones.weights import prepare_weights
from lesionprobe.jobs import job

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]):
    prepare_weights(Backbone(**snakemake.params.backbone), snakemake.output[0])
