"""Write a backbone's scores for one seed."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from lesionprobe.base.jobs import job
from lesionprobe.files.shards import Shards
from lesionprobe.files.tables import read_table
from lesionprobe.scoring.bank import Bank
from lesionprobe.scoring.block_scores import score_blocks
from lesionprobe.scoring.checked_search import Search
from lesionprobe.scoring.described import unpadded
from lesionprobe.scoring.implant_set import OF_ANATOMY, ImplantSet
from lesionprobe.scoring.scores import Scores

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]):
    given, params = snakemake.input, snakemake.params
    tokens, bank, slices = (
        Shards([*given.tokens, *given.implanted]),
        Bank.open(given.bank),
        read_table(given.slices),
    )
    wanted = unpadded(Shards(given.plain), slices)
    if given.implanted:
        implants = ImplantSet.of(Shards(given.implanted), "" if params.sweep else OF_ANATOMY)
        slices, wanted = (
            pd.concat([slices, implants.slices], ignore_index=True),
            np.r_[wanted, implants.judged],
        )
    search, known = Search(**params.search), Scores.open(given.known[0]) if given.known else None
    scores = score_blocks(
        tokens,
        bank,
        slices,
        search=search,
        scorers=params.scorers,
        wanted=wanted,
        known=known,
        **params.settings,
    )
    scores.save(snakemake.output[0])
