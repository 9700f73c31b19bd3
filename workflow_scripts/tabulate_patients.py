"""Write the table of the forecast study's patients."""

from typing import TYPE_CHECKING

from lesionprobe.base.jobs import job
from lesionprobe.files.tables import write_table
from lesionprobe.forecast.data.patients import patient_table

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]):
    write_table(patient_table(snakemake.input.patients, snakemake.input.stores), snakemake.output[0])
