"""Write the image store of one series."""

from typing import TYPE_CHECKING

from lesionprobe.imaging.ingest_image import ingest_image
from lesionprobe.jobs import job

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]):
    ingest_image(snakemake.input.manifest, snakemake.output[0])
