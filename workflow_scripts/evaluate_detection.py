"""Write the tables of the detector and its controls."""

from typing import TYPE_CHECKING

from lesionprobe.cohort_label import cohort_label
from lesionprobe.evaluation.detection import detection_tables
from lesionprobe.imaging.pictures import by_series
from lesionprobe.jobs import job
from lesionprobe.tables import read_table, write_table

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]):
    slices = read_table(snakemake.input.slices)
    for name, table in detection_tables(
        slices, by_series(snakemake.input.judged), **snakemake.params.settings
    ).items():
        write_table(table.assign(cohort=cohort_label(slices.patient)), snakemake.output[name])
