"""Write the explorer's folder."""

from pathlib import Path
from typing import TYPE_CHECKING

from lesionprobe.anatomy.scaling import load_scaling
from lesionprobe.base.jobs import job
from lesionprobe.explorer.site import write_explorer
from lesionprobe.scoring.scores import Scores

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]):
    given, params = snakemake.input, snakemake.params
    scores = {
        name: Scores.join(given[f"scores{at}"], params.scorers) for at, name in enumerate(params.sources)
    }
    folder = Path(snakemake.output[0]).parent
    write_explorer(folder, given.tables, scores, load_scaling(**params.scaling), **params.settings)
