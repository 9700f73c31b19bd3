"""Write one seed's bank."""

from typing import TYPE_CHECKING

from lesionprobe.jobs import job
from lesionprobe.scoring.bank import Bank
from lesionprobe.tables import read_table

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]):
    slices = read_table(snakemake.input[0])
    bank = Bank.draw(slices, snakemake.params.grid, snakemake.params.size, int(snakemake.wildcards.seed))
    bank.save(snakemake.output[0])
