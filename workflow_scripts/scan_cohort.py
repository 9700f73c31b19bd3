"""Index the cohort's sheet, files, folder or downloads, and the study's labels."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

from lesionprobe.base.jobs import job
from lesionprobe.files.listing import received_files
from lesionprobe.ingest.finding.scan import scan_study
from lesionprobe.ingest.manifests import INDEX, plan_cohort

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]):
    params, index = snakemake.params, Path(snakemake.output.manifests, INDEX)
    only = received_files(snakemake.input.receipts) if params.source == "idc" else None
    scan_study(params.source, params.path, params.settings, index, only)
    Path(snakemake.output.plan).write_text(json.dumps(plan_cohort(index)), encoding="utf-8")
