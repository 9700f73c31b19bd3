"""Write the tables of the audit."""

from typing import TYPE_CHECKING

from lesionprobe.base.cohort_label import cohort_label
from lesionprobe.base.jobs import job
from lesionprobe.files.tables import write_table
from lesionprobe.forecast.audit.cancer_jepa import CancerJepaAudit
from lesionprobe.forecast.audit.contrasts import draw_donors, summarise
from lesionprobe.forecast.audit.report import audit_tables
from lesionprobe.forecast.cohort import REGIONS
from lesionprobe.forecast.model.occlusion import fixed_patterns
from lesionprobe.forecast.model.training import load_correction
from lesionprobe.forecast.stores import open_baseline, open_cohort

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]):
    params, settings = snakemake.params, snakemake.params.settings
    train, cohort = open_cohort(snakemake.input.train), open_cohort(snakemake.input.audited)
    model = open_baseline(snakemake.input.baseline), load_correction(snakemake.input.correction)
    patterns = fixed_patterns(params.shares, settings["patterns_per_share"], params.seed)
    donors = draw_donors(len(cohort), settings["permutations"], params.seed)
    losses = CancerJepaAudit(
        *model, cohort, train.history, patterns, settings["average"], params.device
    ).losses(donors)
    audits = {
        name: summarise(
            own,
            donors,
            cohort.patients.tolist(),
            REGIONS,
            settings["interval"],
            settings["resamples"],
            params.seed,
        )
        for name, own in losses.items()
    }
    label = cohort_label([*train.patients, *cohort.patients])
    for name, table in audit_tables(
        audits, partition=params.partition, encoder=params.encoder, cohort=label
    ).items():
        write_table(table, snakemake.output[name])
