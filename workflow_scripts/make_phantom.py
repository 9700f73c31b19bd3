"""Write the synthetic cohort."""

from typing import TYPE_CHECKING

from lesionprobe.imaging.phantom_dicom import write_phantom
from lesionprobe.jobs import job

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]):
    write_phantom(snakemake.output[0], **snakemake.params.settings)
