"""Index the cohort's sheet, folder or downloads."""

from typing import TYPE_CHECKING

from lesionprobe.imaging.listing import received_files
from lesionprobe.imaging.scan import scan_cohort
from lesionprobe.imaging.sheet import scan_sheet
from lesionprobe.jobs import job

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]):
    path, index, settings = snakemake.params.path, snakemake.output.cohort, snakemake.params.settings
    if snakemake.params.source == "sheet":
        scan_sheet(path, index, settings["modality"], settings["exclude"])
    else:
        only = received_files(snakemake.input.receipts) if snakemake.params.source == "idc" else None
        scan_cohort(path, index, settings["ignore"], settings["exclude"], settings["tolerance_mm"], only)
