"""Write the weights of SAM 2.1."""

from typing import TYPE_CHECKING

from lesionprobe.base.jobs import job
from lesionprobe.detection.refiner.sam2 import prepare_sam2

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]):
    prepare_sam2(snakemake.params.folder, snakemake.output[0])
