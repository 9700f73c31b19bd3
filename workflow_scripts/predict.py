"""Write the predictions of one batch of series and their exports, or why there are none."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from lesionprobe.base.jobs import job
from lesionprobe.detection import features, prediction
from lesionprobe.detection.exports.export import export
from lesionprobe.detection.exports.outcomes import write_outcome
from lesionprobe.detection.head.segmentation_head import heads_by_patient
from lesionprobe.detection.model import Model
from lesionprobe.files.batches import by_series, fill_batch
from lesionprobe.files.paths import FEATURE, IMAGE, PREDICTION
from lesionprobe.files.storage import Store
from lesionprobe.files.tables import read_table
from lesionprobe.imaging.images import open_image
from lesionprobe.imaging.masks import KIND as MASK_KIND
from lesionprobe.imaging.masks import open_mask
from lesionprobe.imaging.refusals import refusal
from lesionprobe.supervision.given_outlines import given_outline
from lesionprobe.supervision.known_masks import known_stores

if TYPE_CHECKING:
    from snakemake.script import snakemake

given, params = snakemake.input, snakemake.params


def make(series: str, folder: Path) -> None:
    store, exports = Store(stores[series], features.KIND), Path(snakemake.output.exports, series)
    readable, mask = store.attrs["status"] == "ok", None
    if readable or series in masks:
        image = open_image(images[series])
    if series in masks and (image.patient in labelled or Store(masks[series], MASK_KIND).attrs["corrected"]):
        mask = open_mask(masks[series], image)
    if mask and (model.refiner or not mask.boxed):
        found = model.unread(image, params.candidates)
        if readable:
            found = model.predict(
                image, features.open_features(store), params.candidates, replace(model.head, width=0)
            )
        found = found.giving_way_to(given_outline(image, mask, found.limits, model.refiner))
    elif readable:
        found = model.predict(
            image, features.open_features(store), params.candidates, heads.get(image.patient)
        )
    else:
        refusal(prediction.KIND, store.attrs["reason"]).save(folder / PREDICTION)
        write_outcome(exports, "refused", store.attrs["reason"], confidence=None)
        return
    found.store().save(folder / PREDICTION)
    export(found, exports, params.outlined, params.formats)


with job(snakemake.log[0]):
    model, heads = (
        Model.load(given.detector, **params.compute, trust=True),
        heads_by_patient(given.get("heads")),
    )
    labelled = set(read_table(given.taught).patient)
    images, stores = by_series(given.images, IMAGE), by_series(given.features, FEATURE)
    masks = known_stores(given.get("masks"), given.get("slices"))
    fill_batch(snakemake.output.predictions, stores, make)
