"""Write the fitted baseline."""

from typing import TYPE_CHECKING

from lesionprobe.base.jobs import job
from lesionprobe.forecast.folds import training_set
from lesionprobe.forecast.model.baseline import BaselineSettings, fit_baseline
from lesionprobe.forecast.stores import open_cohort, save_baseline

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]):
    params = snakemake.params
    train = training_set(open_cohort(snakemake.input[0]), **params.fold, seed=params.seed)
    save_baseline(*fit_baseline(train, BaselineSettings(**params.settings), params.seed), snakemake.output[0])
