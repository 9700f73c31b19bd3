"""Write the synthetic cohort."""

from typing import TYPE_CHECKING

from lesionprobe.base.jobs import job
from lesionprobe.phantoms.phantom_dicom import write_phantom

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]):
    write_phantom(snakemake.output[0], **snakemake.params.settings)
