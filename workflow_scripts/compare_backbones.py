"""Write the table that sets the backbones against each other."""

from typing import TYPE_CHECKING

from lesionprobe.base.cohort_label import cohort_label
from lesionprobe.base.jobs import job
from lesionprobe.evaluation.depth.backbones import backbone_table
from lesionprobe.evaluation.depth.study import Study
from lesionprobe.evaluation.truth import Labels
from lesionprobe.files.tables import read_table, write_table
from lesionprobe.files.written import recorded

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]), recorded(snakemake.output):
    given, params = snakemake.input, snakemake.params
    labels, each = (
        Labels(given.patch_masks, given.plain, params.regions),
        len(given.scores) // len(params.backbones),
    )
    studies = (
        (name, Study.open(labels, params.seeds, given.scores[at * each : (at + 1) * each], params.scorers))
        for at, name in enumerate(params.backbones)
    )
    table = backbone_table(studies).assign(
        split=params.split, cohort=cohort_label(read_table(given.slices).patient)
    )
    write_table(table, snakemake.output[0])
