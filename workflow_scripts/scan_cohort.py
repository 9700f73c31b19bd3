"""Index the cohort's sheet, folder or downloads."""

from typing import TYPE_CHECKING

from lesionprobe.base.jobs import job
from lesionprobe.files.listing import received_files
from lesionprobe.ingest.cohort_sheet import scan_sheet
from lesionprobe.ingest.dicom.index_dicom import scan_cohort
from lesionprobe.ingest.manifests import write_work

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]):
    path, index, settings = snakemake.params.path, snakemake.output.cohort, snakemake.params.settings
    if snakemake.params.source == "sheet":
        scan_sheet(path, index, settings["modality"], settings["exclude"])
    else:
        only = received_files(snakemake.input.receipts) if snakemake.params.source == "idc" else None
        scan_cohort(path, index, settings["ignore"], settings["exclude"], settings["tolerance_mm"], only)
    write_work(index, snakemake.output.work)
