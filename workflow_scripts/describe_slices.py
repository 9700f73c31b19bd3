"""Write the raw patches and anatomy of one shard."""

from typing import TYPE_CHECKING

from lesionprobe.imaging.pictures import Scaling, by_series
from lesionprobe.jobs import job
from lesionprobe.scoring.plain import describe_slices
from lesionprobe.tables import read_table

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]):
    slices, images = read_table(snakemake.input.slices), by_series(snakemake.input.images)
    describe_slices(
        slices, images, snakemake.params.grid, Scaling(**snakemake.params.scaling), snakemake.output[0]
    )
