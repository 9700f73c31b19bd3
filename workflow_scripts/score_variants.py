"""Write one backbone's scores of the exploratory variants."""

from typing import TYPE_CHECKING

from lesionprobe.base.jobs import job
from lesionprobe.files.shards import Shards
from lesionprobe.files.tables import read_table
from lesionprobe.scoring.bank import Bank
from lesionprobe.scoring.checked_search import Search
from lesionprobe.scoring.selectors import label_free_blocks
from lesionprobe.scoring.variants import score_variants

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]):
    search = Search(**snakemake.params.search)
    tokens, plain = Shards(snakemake.input.tokens), Shards(snakemake.input.plain)
    bank, slices = Bank.open(snakemake.input.bank), read_table(snakemake.input.slices)
    label_free = label_free_blocks(read_table(snakemake.input.choices))[snakemake.params.seed]
    blocks = label_free, tokens.shape("tokens")[0]
    score_variants(tokens, plain, bank, slices, blocks, search=search, **snakemake.params.settings).save(
        snakemake.output[0]
    )
