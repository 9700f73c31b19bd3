"""Write one study's provenance and methods paragraph."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from lesionprobe.anatomy.choice import Choice
from lesionprobe.base.jobs import job
from lesionprobe.files.tables import read_table
from lesionprobe.files.written import recorded
from lesionprobe.report.methods import methods_text
from lesionprobe.report.provenance import (
    cohort_series,
    fitted_detector,
    judged_counts,
    provenance,
    visit_series,
    what_ran,
)

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]), recorded(snakemake.output):
    study, given, params = snakemake.wildcards.study, snakemake.input, snakemake.params
    if study.startswith("forecast"):
        series = visit_series(read_table(given.patients), given.visits)
    else:
        series = cohort_series(read_table(given.series))
    weights = dict(zip(params.models, given.weights, strict=True))
    terms = "".join(Path(path).read_text(encoding="utf-8") for path in given.terms)
    computes = [*given.computes, *given.get("batch_computes", [])]
    record = provenance(study, params.config, series, weights, computes, terms)
    record["user_code"] = params.user_code
    if given.get("anatomy"):
        record["anatomy"] = asdict(Choice.open(given.anatomy))
    if not study.startswith("forecast"):
        checks = read_table(given.search_error) if given.get("search_error") else None
        record["ran"] = what_ran(
            read_table(given.series), read_table(given.result[0]), params.config["cohort"], checks
        )
    if study == "detect":
        record["detector"] = fitted_detector(given.detector)
    if study == "depth":
        record["judged"] = judged_counts(read_table(given.result[0]))
    Path(snakemake.output[0]).write_text(json.dumps(record, indent=1), encoding="utf-8")
    Path(snakemake.output[1]).write_text(methods_text(record), encoding="utf-8")
