"""Write one backbone's label-free choices of block."""

from typing import TYPE_CHECKING

import pandas as pd

from lesionprobe.base.jobs import job
from lesionprobe.files.shards import Shards
from lesionprobe.files.tables import write_table
from lesionprobe.scoring.implant import ImplantProbes
from lesionprobe.scoring.scores import Scores
from lesionprobe.scoring.selectors import selector_values

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]):
    tokens = Shards(snakemake.input.tokens)
    implants = ImplantProbes.open(snakemake.input.implants).auroc.tolist()
    seeds, parts = snakemake.params.seeds, []
    for run, seed in enumerate(seeds):
        scores = Scores.join(snakemake.input.scores[run :: len(seeds)], snakemake.params.scorers)
        parts.append(selector_values(scores, tokens, implants).assign(seed=seed))
    write_table(pd.concat(parts), snakemake.output[0])
