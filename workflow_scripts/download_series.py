"""Download one image series and its SEGs."""

from typing import TYPE_CHECKING

from lesionprobe.archive.download import download
from lesionprobe.base.jobs import job

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]):
    # The endpoint is no parameter of the rule, since a change of mirror need not fetch anything again.
    download(snakemake.params.counts, snakemake.config["archive_endpoint"], snakemake.output[0])
