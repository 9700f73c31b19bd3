"""Write the table of Dice against the number of outlined patients."""

from typing import TYPE_CHECKING

from lesionprobe.base.cohort_label import cohort_label
from lesionprobe.base.jobs import job
from lesionprobe.evaluation.detector.label_curve import label_curve
from lesionprobe.files.tables import read_table, write_table
from lesionprobe.files.written import recorded
from lesionprobe.supervision.plan import Plan
from lesionprobe.supervision.stored_trainer import stored_trainer

if TYPE_CHECKING:
    from snakemake.script import snakemake

given, params = snakemake.input, snakemake.params

with job(snakemake.log[0]), recorded(snakemake.output):
    slices, trainer = read_table(given.slices), stored_trainer(given, params.detect, params.compute)
    curve = label_curve(trainer, slices, params.draws, Plan.open(given.plan).chose)
    write_table(curve.assign(cohort=cohort_label(slices.patient)), snakemake.output[0])
