"""Draw the picture of one series."""

from typing import TYPE_CHECKING

from lesionprobe.base.jobs import job
from lesionprobe.figures.overlay import SIZE, draw_overlay
from lesionprobe.imaging.pictures import Scaling
from lesionprobe.imaging.preview import preview

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]):
    shown = preview(snakemake.input.image, snakemake.input.mask, SIZE, Scaling(**snakemake.params.scaling))
    draw_overlay(*shown, snakemake.output[0])
