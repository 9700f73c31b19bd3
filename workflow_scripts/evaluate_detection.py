"""Write the tables of the detector and its controls."""

from typing import TYPE_CHECKING

from lesionprobe.base.cohort_label import cohort_label
from lesionprobe.base.jobs import job
from lesionprobe.evaluation.detector.detection_tables import detection_tables
from lesionprobe.evaluation.detector.outline_dice import without_choosers
from lesionprobe.files.batches import by_series
from lesionprobe.files.paths import EVALUATION
from lesionprobe.files.tables import read_table, write_table
from lesionprobe.files.written import recorded

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]), recorded(snakemake.output):
    slices, taught = read_table(snakemake.input.slices), read_table(snakemake.input.taught)
    stores, labelled = by_series(snakemake.input.evaluations, EVALUATION), taught.patient
    slices = without_choosers(slices, set(labelled[taught.chose_features.astype(bool)]))
    for name, table in detection_tables(slices, stores, snakemake.params.min_readers, set(labelled)).items():
        write_table(table.assign(cohort=cohort_label(slices.patient)), snakemake.output[name])
