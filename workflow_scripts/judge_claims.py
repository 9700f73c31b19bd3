"""Write the table and the page of claims."""

from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from lesionprobe.claims.page import claims_page
from lesionprobe.claims.verdicts import claims_table
from lesionprobe.jobs import job
from lesionprobe.tables import read_table, write_table

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]):
    studies = snakemake.params.studies
    claims = claims_table(
        pd.concat(read_table(snakemake.input[study]).assign(study=study) for study in studies), studies
    )
    write_table(claims, snakemake.output.table)
    Path(snakemake.output.page).write_text(
        claims_page(claims, read_table(snakemake.input.coupling)), encoding="utf-8"
    )
