"""Write the control scores for one seed."""

from typing import TYPE_CHECKING

from lesionprobe.base.jobs import job
from lesionprobe.files.shards import Shards
from lesionprobe.files.tables import read_table
from lesionprobe.scoring.bank import Bank
from lesionprobe.scoring.block_scores import score_controls
from lesionprobe.scoring.checked_search import Search

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]):
    search = Search(**snakemake.params.search)
    plain, bank = Shards(snakemake.input.plain), Bank.open(snakemake.input.bank)
    slices, seed = read_table(snakemake.input.slices), int(snakemake.wildcards.seed)
    score_controls(plain, bank, slices, seed=seed, search=search, **snakemake.params.settings).save(
        snakemake.output[0]
    )
