"""Write the finished detector, and whose outlines it has learnt from."""

from typing import TYPE_CHECKING

import pandas as pd

from lesionprobe.base.jobs import job
from lesionprobe.files.tables import write_table
from lesionprobe.files.written import recorded
from lesionprobe.supervision.plan import Plan
from lesionprobe.supervision.stored_trainer import stored_trainer

if TYPE_CHECKING:
    from snakemake.script import snakemake

given, output, params = snakemake.input, snakemake.output, snakemake.params

with job(snakemake.log[0]), recorded([output.detector, output.taught]):
    plan, trainer = Plan.open(given.plan), stored_trainer(given, params.detect, params.compute)
    trainer.finish(plan.labelled, params.files).save(output.detector)
    folds = sorted(trainer.folds(plan.labelled).items())
    rows = [(patient, fold, patient in plan.chose) for patient, fold in folds]
    write_table(pd.DataFrame(rows, columns=["patient", "fold", "chose_features"]), output.taught)
