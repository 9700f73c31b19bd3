"""Write the patch masks of all sampled slices."""

from typing import TYPE_CHECKING

from lesionprobe.evaluation.patch_masks import write_patch_masks
from lesionprobe.imaging.pictures import by_series
from lesionprobe.jobs import job
from lesionprobe.tables import read_table

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]):
    write_patch_masks(
        read_table(snakemake.input.slices),
        set(read_table(snakemake.input.series).query("labelled").series),
        by_series(snakemake.input.images),
        by_series(snakemake.input.masks),
        snakemake.params.grid,
        destination=snakemake.output[0],
        **snakemake.params.settings,
    )
