"""Write one source's patch scores as Parquet, a file a seed."""

from typing import TYPE_CHECKING

from lesionprobe.base.jobs import job
from lesionprobe.evaluation.patch_table import patch_table
from lesionprobe.evaluation.study import Study
from lesionprobe.evaluation.truth import Labels
from lesionprobe.files.tables import read_table

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]):
    labels = Labels(snakemake.input.patch_masks, snakemake.input.plain, snakemake.params.regions)
    study = Study.open(labels, snakemake.params.seeds, snakemake.input.scores)
    slices = read_table(snakemake.input.slices)
    for (_, truth, scores), path in zip(study.runs(), snakemake.output, strict=True):
        patch_table(truth, scores, slices).to_parquet(path, index=False)
