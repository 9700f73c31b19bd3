"""Write a backbone's implant scores for every seed."""

from typing import TYPE_CHECKING

from lesionprobe.base.jobs import job
from lesionprobe.files.shards import Shards
from lesionprobe.files.tables import read_table
from lesionprobe.scoring.implant import ImplantProbes

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]):
    probes, tokens = ImplantProbes.open(snakemake.input.probes), Shards(snakemake.input.tokens)
    for slices, output in zip(snakemake.input.slices, snakemake.output, strict=True):
        probes.score(tokens, read_table(slices)).save(output)
