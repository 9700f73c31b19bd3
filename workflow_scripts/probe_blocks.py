"""Write one source's part of the mechanism table."""

from typing import TYPE_CHECKING

from lesionprobe.base.jobs import job
from lesionprobe.files.shards import Shards
from lesionprobe.files.tables import read_table, write_table
from lesionprobe.mechanism.probes import mechanism_table, probe_slices
from lesionprobe.scoring.described import unpadded

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]):
    mirrored = Shards(snakemake.input.mirrored) if snakemake.input.mirrored else None
    slices = read_table(snakemake.input.slices)
    inside = unpadded(Shards(snakemake.input.plain), slices)
    by_slice = probe_slices(Shards(snakemake.input.tokens), mirrored, slices, inside)
    write_table(by_slice, snakemake.output.by_slice)
    write_table(mechanism_table(by_slice, snakemake.params.grid), snakemake.output.mechanism)
