"""Write the tables of the audit."""

from typing import TYPE_CHECKING

from lesionprobe.base.cohort_label import cohort_label
from lesionprobe.base.jobs import job
from lesionprobe.files.tables import write_table
from lesionprobe.files.written import recorded
from lesionprobe.forecast.audit.by_patient import audit_patients
from lesionprobe.forecast.audit.power import power_table
from lesionprobe.forecast.audit.report import audit_tables
from lesionprobe.forecast.cohort import Cohort
from lesionprobe.forecast.folds import folds_of, training_set
from lesionprobe.forecast.model.occlusion import fixed_patterns
from lesionprobe.forecast.model.training import load_correction
from lesionprobe.forecast.stores import open_baseline, open_cohort, open_uncovered

if TYPE_CHECKING:
    import pandas as pd
    from snakemake.script import snakemake


def tables_of(further: Cohort | None) -> "dict[str, pd.DataFrame]":
    cohort, count = audited.joined(further) if further else audited, params.folds
    models = (
        (
            open_baseline(baseline),
            load_correction(correction),
            training_set(train, fold if count else None, count, params.seed),
        )
        for fold, (baseline, correction) in enumerate(zip(given.baselines, given.corrections, strict=True))
    )
    folds = folds_of(audited, count, params.seed, further) if count else None
    return audit_tables(
        audit_patients(models, cohort, patterns, settings, params.seed, folds, params.device),
        partition=params.partition,
        encoder=params.encoder,
        cohort=cohort_label([*train.patients, *cohort.patients]),
    )


with job(snakemake.log[0]), recorded(snakemake.output):
    given, params, settings = snakemake.input, snakemake.params, snakemake.params.settings
    train, audited = open_cohort(given.train), open_cohort(given.audited)
    patterns = fixed_patterns(
        params.shares, settings["patterns_per_share"], params.seed, train.target.shape[2]
    )
    tables, uncovered = tables_of(None), open_uncovered(given.audited)
    tables["kept"] = (tables_of(uncovered) if uncovered else tables)["contrasts"]
    tables["power"] = power_table(tables["contrasts"])
    for name, table in tables.items():
        write_table(table, snakemake.output[name])
