"""Write the mask store of one series."""

from typing import TYPE_CHECKING

from lesionprobe.base.jobs import job
from lesionprobe.imaging.masks import MaskSettings
from lesionprobe.ingest.ingest_mask import ingest_mask

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]):
    settings = MaskSettings(**snakemake.params.settings)
    ingest_mask(snakemake.input.manifest, snakemake.input.image, snakemake.output[0], settings)
