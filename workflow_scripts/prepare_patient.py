"""Write one patient's registered crops."""

from typing import TYPE_CHECKING

from lesionprobe.base.jobs import job
from lesionprobe.forecast.data.prepare import prepare_patient

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]):
    prepare_patient(snakemake.input[0], snakemake.output[0], snakemake.params.settings, snakemake.params.seed)
