"""Write one backbone's part of the table of variants."""

from typing import TYPE_CHECKING

from lesionprobe.base.jobs import job
from lesionprobe.evaluation.gate import Gate
from lesionprobe.evaluation.study import Study
from lesionprobe.evaluation.truth import Labels
from lesionprobe.files.tables import read_table, write_table
from lesionprobe.scoring.scores import Scores
from lesionprobe.scoring.selectors import label_free_blocks

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]):
    labels = Labels(snakemake.input.patch_masks, snakemake.input.plain, snakemake.params.regions)
    study = Study.open(labels, snakemake.params.seeds, snakemake.input.scores)
    controls = Study.open(labels, snakemake.params.seeds, snakemake.input.controls)
    gate = Gate(study, controls, label_free_blocks(read_table(snakemake.input.choices)))
    write_table(gate.variants(Scores.open(snakemake.input.variants)), snakemake.output.variants)
