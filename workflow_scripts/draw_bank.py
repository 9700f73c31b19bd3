"""Write one seed's bank."""

from typing import TYPE_CHECKING

from lesionprobe.base.jobs import job
from lesionprobe.files.shards import Shards
from lesionprobe.files.tables import read_table
from lesionprobe.scoring.bank import Bank
from lesionprobe.scoring.described import unpadded

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]):
    slices = read_table(snakemake.input.slices)
    params, inside = snakemake.params, unpadded(Shards(snakemake.input.plain), slices)
    Bank.draw(slices, params.grid, params.size, int(snakemake.wildcards.seed), inside).save(
        snakemake.output[0]
    )
