"""Write a backbone's scores for one seed."""

from typing import TYPE_CHECKING

import pandas as pd

from lesionprobe.base.jobs import job
from lesionprobe.files.shards import Shards
from lesionprobe.files.tables import read_table
from lesionprobe.scoring.bank import Bank
from lesionprobe.scoring.block_scores import score_blocks
from lesionprobe.scoring.checked_search import Search
from lesionprobe.scoring.implant_set import ImplantSet

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]):
    given, params = snakemake.input, snakemake.params
    tokens, bank, slices = (
        Shards([*given.tokens, *given.implanted]),
        Bank.open(given.bank),
        read_table(given.slices),
    )
    if given.implanted:
        slices = pd.concat([slices, ImplantSet.of(Shards(given.implanted)).slices], ignore_index=True)
    search = Search(**params.search)
    scores = score_blocks(tokens, bank, slices, search=search, scorers=params.scorers, **params.settings)
    scores.save(snakemake.output[0])
