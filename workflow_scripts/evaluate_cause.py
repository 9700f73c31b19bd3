"""Write one backbone's part of the table of interventions."""

from typing import TYPE_CHECKING

from lesionprobe.base.jobs import job
from lesionprobe.evaluation.truth import Labels
from lesionprobe.files.tables import read_table, write_table
from lesionprobe.mechanism.cause import cause_table
from lesionprobe.scoring.scores import Scores

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]):
    labels = Labels(snakemake.input.patch_masks, snakemake.input.plain, snakemake.params.regions)
    scores = Scores.open(snakemake.input.scores)
    write_table(
        cause_table(labels.of(scores.slices), scores, read_table(snakemake.input.removals)),
        snakemake.output[0],
    )
