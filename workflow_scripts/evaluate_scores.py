"""Write one source's parts of the AUROC tables."""

from typing import TYPE_CHECKING

from lesionprobe.base.jobs import job
from lesionprobe.evaluation.auroc_table import auroc_tables
from lesionprobe.evaluation.study import Study
from lesionprobe.evaluation.truth import Labels
from lesionprobe.files.tables import write_table

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]):
    labels = Labels(snakemake.input.patch_masks, snakemake.input.plain, snakemake.params.regions)
    by_seed, means = auroc_tables(Study.open(labels, snakemake.params.seeds, snakemake.input.scores))
    write_table(by_seed, snakemake.output.auroc)
    write_table(means, snakemake.output.depth)
