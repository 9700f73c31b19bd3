"""Write the raw patches and anatomy of one shard."""

from typing import TYPE_CHECKING

from lesionprobe.base.jobs import job
from lesionprobe.files.tables import read_table
from lesionprobe.imaging.pictures import Scaling, by_series
from lesionprobe.scoring.model_free import describe_slices

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]):
    slices, images = read_table(snakemake.input.slices), by_series(snakemake.input.images)
    describe_slices(
        slices, images, snakemake.params.grid, Scaling(**snakemake.params.scaling), snakemake.output[0]
    )
