"""Write the candidates of one series in every format, or why there are none."""

from pathlib import Path
from typing import TYPE_CHECKING

from lesionprobe.base.jobs import job
from lesionprobe.detection.exports.export import ExportSettings, export_series
from lesionprobe.detection.maps import KIND, open_probabilities
from lesionprobe.detection.outcomes import write_outcome
from lesionprobe.files.storage import Store
from lesionprobe.imaging.images import open_image

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]):
    store, folder = Store(snakemake.input.probabilities, KIND), Path(snakemake.output[0])
    if store.attrs["status"] == "ok":
        image, settings = open_image(snakemake.input.image), ExportSettings(**snakemake.params.settings)
        write_outcome(
            folder, "ok", "; ".join(export_series(image, open_probabilities(store), folder, settings)[1])
        )
    else:
        write_outcome(folder, "refused", store.attrs["reason"])
