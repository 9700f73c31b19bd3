"""Write the image stores of one batch."""

from typing import TYPE_CHECKING

from lesionprobe.base.jobs import job
from lesionprobe.files.batches import run_batch, series_files
from lesionprobe.ingest.image_record import ImageRecord, image_record
from lesionprobe.ingest.ingest_image import ingest_image
from lesionprobe.ingest.manifests import manifest_of

if TYPE_CHECKING:
    from snakemake.script import snakemake

receipt, batch = snakemake.output[0], snakemake.params.batch


def make(series: str) -> ImageRecord:
    (store,) = series_files(receipt, batch, series)
    ingest_image(manifest_of(receipt, series, "image"), store)
    return image_record(store)


with job(snakemake.log[0]):
    run_batch(receipt, batch, lambda series: [batch["series"][series], snakemake.params.code], make)
