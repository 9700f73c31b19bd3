"""Draw one backbone's heat maps."""

from typing import TYPE_CHECKING

from lesionprobe.base.cohort_label import cohort_label
from lesionprobe.base.jobs import job
from lesionprobe.evaluation.examples import choose_examples, read_examples
from lesionprobe.figures.heat_maps import plot_heat_maps
from lesionprobe.files.tables import read_table
from lesionprobe.imaging.pictures import Scaling, by_series
from lesionprobe.scoring.scores import Scores

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]):
    slices, scores = read_table(snakemake.input.slices), Scores.open(snakemake.input.scores)
    shown = scores.of(choose_examples(scores, slices))
    stores = by_series(snakemake.input.images), by_series(snakemake.input.masks)
    examples = list(read_examples(shown.slices, *stores, Scaling(**snakemake.params.scaling)))
    maps = {block: shown.maps["knn", block] for block in shown.blocks("knn")}
    plot_heat_maps(
        examples, maps, snakemake.wildcards.backbone, cohort_label(slices.patient), snakemake.output
    )
