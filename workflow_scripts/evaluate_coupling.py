"""Write one backbone's part of the cross-objective table."""

from typing import TYPE_CHECKING

from lesionprobe.base.jobs import job
from lesionprobe.evaluation.study import Study
from lesionprobe.evaluation.truth import Labels
from lesionprobe.files.tables import read_table, write_table
from lesionprobe.mechanism.cross_objective import coupling_table

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]):
    labels = Labels(snakemake.input.patch_masks, snakemake.input.plain, snakemake.params.regions)
    study = Study.open(labels, snakemake.params.seeds, snakemake.input.scores)
    controls = Study.open(labels, snakemake.params.seeds, snakemake.input.controls)
    probes = read_table(snakemake.input.probes)
    write_table(
        coupling_table(study, controls, probes, snakemake.params.backbone["objective"]), snakemake.output[0]
    )
