"""Write one source's AUROC by patient and by kind of scan."""

from typing import TYPE_CHECKING

from lesionprobe.base.jobs import job
from lesionprobe.evaluation.groups import patient_table, subgroup_table
from lesionprobe.evaluation.study import Study
from lesionprobe.evaluation.truth import Labels
from lesionprobe.files.tables import read_table, write_table

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]):
    labels = Labels(snakemake.input.patch_masks, snakemake.input.plain, snakemake.params.regions)
    study = Study.open(labels, snakemake.params.seeds, snakemake.input.scores)
    write_table(patient_table(study), snakemake.output.patients)
    write_table(subgroup_table(study, read_table(snakemake.input.series)), snakemake.output.subgroups)
