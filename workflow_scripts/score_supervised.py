"""Write the scores that are learned from other patients' masks, for every seed."""

from typing import TYPE_CHECKING

from lesionprobe.base.jobs import job
from lesionprobe.evaluation.supervised import score_position, score_supervised
from lesionprobe.evaluation.truth import Labels
from lesionprobe.files.shards import Shards
from lesionprobe.files.tables import read_table

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]):
    given = snakemake.input
    teaching = Labels(given.patch_masks, given.plain, regions=[]).of(read_table(given.teaching))
    draws = [read_table(path) for path in given.slices]
    found = (
        score_supervised(Shards(given.tokens), teaching, draws)
        if given.tokens
        else score_position(teaching, draws)
    )
    for scores, path in zip(found, snakemake.output, strict=True):
        scores.save(path)
