"""Write one backbone's parts of the Gate 1 tables."""

from typing import TYPE_CHECKING

from lesionprobe.base.jobs import job
from lesionprobe.evaluation.gate import Gate
from lesionprobe.evaluation.study import Study
from lesionprobe.evaluation.truth import Labels
from lesionprobe.files.tables import read_table, write_table
from lesionprobe.scoring.selectors import label_free_blocks

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]):
    labels = Labels(snakemake.input.patch_masks, snakemake.input.plain, snakemake.params.regions)
    study = Study.open(labels, snakemake.params.seeds, snakemake.input.scores)
    controls = Study.open(labels, snakemake.params.seeds, snakemake.input.controls)
    gate = Gate(study, controls, label_free_blocks(read_table(snakemake.input.choices)))
    write_table(gate.table(), snakemake.output.gate1)
    write_table(gate.dice(), snakemake.output.dice)
    write_table(gate.curves(), snakemake.output.roc)
