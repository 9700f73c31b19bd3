"""Write the tokens of a list of slices to a store."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from lesionprobe.base.jobs import log
from lesionprobe.encoders.batches import encode_batches
from lesionprobe.encoders.frozen import FrozenEncoder
from lesionprobe.files.shards import CHUNK_SLICES, slice_keys
from lesionprobe.files.storage import add_array, put_array, write_store
from lesionprobe.imaging.pictures import Scaling, each_slice, picture


def embed_slices(
    encoder: FrozenEncoder,
    slices: pd.DataFrame,
    images: Mapping[str, str | Path],
    scaling: Scaling,
    destination: str | Path,
    mirrored: bool = False,
) -> None:
    """Store `tokens` (blocks, slices, patches, width) and `attention` (blocks, slices, patches).

    The attribute `widths` gives each block's own width. `mirrored` flips each picture left to right first.
    """
    log.info("%d slices at %d px on %s in %s", len(slices), encoder.size, encoder.device, encoder.precision)
    pictures = (picture(*source, encoder.size, scaling) for source in each_slice(slices, images))
    shape = (encoder.depth, len(slices), encoder.grid**2, encoder.width)
    with write_store(destination, "embeddings") as store:
        store.attrs.update(slices=slice_keys(slices), device=encoder.device.type, precision=encoder.precision)
        store.attrs["widths"] = list(encoder.widths)
        padded = min(encoder.widths) < encoder.width  # Only the zeros compress.
        tokens = add_array(store, "tokens", shape, np.float16, (1, CHUNK_SLICES, *shape[2:]), compress=padded)
        attention = []
        for span, encoding in encode_batches(encoder, pictures, len(slices), mirrored):
            tokens[:, span] = encoding.tokens
            if encoding.attention is not None:
                attention.append(encoding.attention)
        if attention:
            put_array(store, "attention", np.concatenate(attention, axis=1), rows_per_chunk=1)
