"""Index the patients of the forecast study."""

from pathlib import Path
from typing import TYPE_CHECKING

from lesionprobe.base.jobs import job
from lesionprobe.files.listing import list_files, received_files
from lesionprobe.forecast.data.ispy2 import find_patients
from lesionprobe.forecast.data.visit_sheet import read_patients
from lesionprobe.forecast.data.visits import write_index

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]):
    path, settings = Path(snakemake.params.path), snakemake.params.settings
    if snakemake.params.source == "sheet":
        found = read_patients(path, settings["visits"], settings["covariates"]), "volume", path.parent
    else:
        files = (
            received_files(snakemake.input.receipts) if snakemake.params.source == "idc" else list_files(path)
        )
        found = find_patients(path, files, settings["visits"]), "ispy2", path
    write_index(*found, settings["visits"], settings["shares"], snakemake.params.exclude, snakemake.output[0])
