"""Write the fitted baseline."""

from typing import TYPE_CHECKING

from lesionprobe.base.jobs import job
from lesionprobe.forecast.model.baseline import BaselineSettings, fit_baseline
from lesionprobe.forecast.stores import open_cohort, save_baseline

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]):
    train, settings = open_cohort(snakemake.input[0]), BaselineSettings(**snakemake.params.settings)
    save_baseline(*fit_baseline(train, settings, snakemake.params.seed), snakemake.output[0])
