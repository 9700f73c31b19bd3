"""Write the mask stores and overlays of one batch, and note what the cohort's tables need."""

from typing import TYPE_CHECKING

from lesionprobe.base.jobs import job
from lesionprobe.figures.overlay import SIZE, draw_overlay
from lesionprobe.files.batches import read_stamps, run_batch, series_files
from lesionprobe.files.paths import SeriesStores
from lesionprobe.imaging.masks import MaskSettings
from lesionprobe.imaging.pictures import Scaling
from lesionprobe.imaging.preview import preview
from lesionprobe.ingest.ingest_mask import ingest_mask
from lesionprobe.ingest.manifests import manifest_of
from lesionprobe.ingest.series_facts import SeriesFacts, series_facts

if TYPE_CHECKING:
    from snakemake.script import snakemake

receipt, params = snakemake.output[0], snakemake.params


def make(series: str) -> SeriesFacts:
    image = SeriesStores(receipt, "image")[series]
    mask, overlay = series_files(receipt, params.batch, series)
    ingest_mask(manifest_of(receipt, series, "mask"), image, mask, MaskSettings(**params.settings))
    scaling = Scaling(**params.scaling)
    draw_overlay(*preview(image, mask, SIZE, scaling), overlay)
    return series_facts(image, mask, scaling)


with job(snakemake.log[0]):
    images, sources = read_stamps(snakemake.input.images), params.batch["series"]
    common = [params.settings, params.scaling, params.code]
    run_batch(receipt, params.batch, lambda series: [sources[series], images[series]["recipe"], common], make)
