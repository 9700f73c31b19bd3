"""Write a backbone's scores for one seed."""

from typing import TYPE_CHECKING

from lesionprobe.base.jobs import job
from lesionprobe.files.shards import Shards
from lesionprobe.files.tables import read_table
from lesionprobe.scoring.bank import Bank
from lesionprobe.scoring.block_scores import score_blocks
from lesionprobe.scoring.checked_search import Search

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]):
    given, params = snakemake.input, snakemake.params
    tokens, bank, slices = Shards(given.tokens), Bank.open(given.bank), read_table(given.slices)
    search = Search(**params.search)
    scores = score_blocks(tokens, bank, slices, search=search, scorers=params.scorers, **params.settings)
    scores.save(snakemake.output[0])
