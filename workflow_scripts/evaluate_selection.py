"""Write one backbone's parts of the selection tables."""

from typing import TYPE_CHECKING

from lesionprobe.base.jobs import job
from lesionprobe.evaluation.regret import lesion_free_choices, selection_tables
from lesionprobe.evaluation.study import Study
from lesionprobe.evaluation.truth import Labels
from lesionprobe.files.shards import Shards
from lesionprobe.files.tables import read_table, write_table

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]):
    labels = Labels(snakemake.input.patch_masks, snakemake.input.plain, snakemake.params.regions)
    study = Study.open(labels, snakemake.params.seeds, snakemake.input.scores)
    lesion_free = lesion_free_choices(study, Shards(snakemake.input.tokens), snakemake.params.slices)
    by_seed, summary = selection_tables(study, read_table(snakemake.input.choices), lesion_free)
    write_table(by_seed, snakemake.output.selection)
    write_table(summary, snakemake.output.selectors)
