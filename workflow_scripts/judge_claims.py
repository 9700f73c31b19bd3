"""Write the table and the page of claims."""

from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from lesionprobe.base.jobs import job
from lesionprobe.claims.claims_page import claims_page
from lesionprobe.claims.verdicts import claims_table
from lesionprobe.files.tables import read_table, write_table
from lesionprobe.files.written import recorded
from lesionprobe.forecast.audit.report import forecast_findings

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]), recorded(snakemake.output):
    tables = {Path(path).stem: read_table(path) for path in snakemake.input.tables}
    findings = {"depth": tables["findings"]} if "findings" in tables else {}
    findings |= {"forecast": forecast_findings(tables["contrasts"])} if "contrasts" in tables else {}
    # No paper makes a claim about the detector, so with that study alone there are no findings.
    joined = pd.concat(findings, names=["study"]).reset_index("study") if findings else pd.DataFrame()
    claims = claims_table(joined, list(findings))
    write_table(claims, snakemake.output.table)
    Path(snakemake.output.page).write_text(
        claims_page(claims, tables.get("cross_objective")).markdown(), encoding="utf-8"
    )
