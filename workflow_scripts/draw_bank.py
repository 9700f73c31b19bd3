"""Write one seed's bank."""

from typing import TYPE_CHECKING

from lesionprobe.base.jobs import job
from lesionprobe.files.tables import read_table
from lesionprobe.scoring.bank import Bank

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]):
    slices = read_table(snakemake.input[0])
    bank = Bank.draw(slices, snakemake.params.grid, snakemake.params.size, int(snakemake.wildcards.seed))
    bank.save(snakemake.output[0])
