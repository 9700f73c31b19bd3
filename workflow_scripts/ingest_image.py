"""Write the image store of one series."""

from typing import TYPE_CHECKING

from lesionprobe.base.jobs import job
from lesionprobe.ingest.ingest_image import ingest_image

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]):
    ingest_image(snakemake.input.manifest, snakemake.output[0])
