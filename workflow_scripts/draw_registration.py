"""Draw one patient's registered visits."""

from typing import TYPE_CHECKING

import numpy as np

from lesionprobe.base.jobs import job
from lesionprobe.figures.overlay import draw_registration
from lesionprobe.files.storage import Store

if TYPE_CHECKING:
    from snakemake.script import snakemake

with job(snakemake.log[0]):
    store = Store(snakemake.input[0], "visits")
    nothing = np.zeros((3, 64, 64, 64)), np.zeros((64, 64, 64), bool)
    images, core = (store.load("images"), store.load("core")) if "images" in store else nothing
    caption = [
        store.attrs["patient"],
        *([f"Excluded: {store.attrs['reason']}"] if store.attrs["reason"] else []),
    ]
    draw_registration(images, core, store.attrs["visits"], caption, snakemake.output[0])
