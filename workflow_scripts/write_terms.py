"""Write the licence and citations beside the downloads."""

from pathlib import Path
from typing import TYPE_CHECKING

from lesionprobe.archive.selection import terms_of_use
from lesionprobe.base.jobs import job

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]):
    Path(snakemake.output[0]).write_text(terms_of_use(**snakemake.params.sources), encoding="utf-8")
