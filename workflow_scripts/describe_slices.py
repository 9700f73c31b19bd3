"""Write the raw patches and anatomy of one shard."""

from typing import TYPE_CHECKING

from lesionprobe.anatomy.scaling import load_scaling
from lesionprobe.base.jobs import job
from lesionprobe.files.paths import SeriesStores
from lesionprobe.files.tables import read_table
from lesionprobe.scoring.model_free import describe_slices

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]):
    given, params = snakemake.input, snakemake.params
    slices, images = read_table(given.slices), SeriesStores(given.slices, "image")
    scaling = load_scaling(**params.scaling)
    describe_slices(slices, images, params.grid, scaling, snakemake.output[0], params.anatomy)
