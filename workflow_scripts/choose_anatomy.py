"""Write which anatomy the studies use, and why."""

from typing import TYPE_CHECKING

from lesionprobe.anatomy.choice import choose_anatomy
from lesionprobe.anatomy.cohort_sample import sampled_images
from lesionprobe.base.jobs import job
from lesionprobe.files.batches import read_records
from lesionprobe.files.paths import SeriesStores

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]):
    images = sampled_images(
        read_records(snakemake.input), SeriesStores(snakemake.output[0], "image"), "anatomy"
    )
    choose_anatomy(snakemake.params.anatomy, images).save(snakemake.output[0])
