"""Write a backbone's implant scores for every seed."""

from typing import TYPE_CHECKING

from lesionprobe.jobs import job
from lesionprobe.scoring.implant import ImplantProbes
from lesionprobe.shards import Shards
from lesionprobe.tables import read_table

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]):
    probes, tokens = ImplantProbes.open(snakemake.input.probes), Shards(snakemake.input.tokens)
    for slices, output in zip(snakemake.input.slices, snakemake.output, strict=True):
        probes.score(tokens, read_table(slices)).save(output)
