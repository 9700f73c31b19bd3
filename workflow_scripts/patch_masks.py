"""Write the patch masks of all sampled slices."""

from typing import TYPE_CHECKING

from lesionprobe.anatomy.scaling import load_scaling
from lesionprobe.base.jobs import job
from lesionprobe.evaluation.patch_masks import write_patch_masks
from lesionprobe.files.paths import SeriesStores
from lesionprobe.files.tables import read_table

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]):
    write_patch_masks(
        read_table(snakemake.input.slices),
        set(read_table(snakemake.input.series).query("labelled").series),
        SeriesStores(snakemake.input.slices, "image"),
        SeriesStores(snakemake.input.slices, "mask"),
        snakemake.params.grid,
        destination=snakemake.output[0],
        scaling=load_scaling(**snakemake.params.scaling),
        **snakemake.params.settings,
    )
