"""Write the tokens of a list of slices to a store."""

from collections.abc import Mapping
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from lesionprobe.base.errors import InputError
from lesionprobe.base.jobs import log, progress
from lesionprobe.encoders.frozen import Encoder
from lesionprobe.files.shards import CHUNK_SLICES, slice_keys
from lesionprobe.files.storage import add_array, put_array, write_store
from lesionprobe.imaging.pictures import Scaling, each_slice, picture


def embed_slices(
    encoder: Encoder,
    slices: pd.DataFrame,
    images: Mapping[str, str | Path],
    scaling: Scaling,
    destination: str | Path,
    mirrored: bool = False,
) -> None:
    """Store `tokens` (blocks, slices, patches, width) and `attention` (blocks, slices, patches).

    `mirrored` flips each picture left to right first.
    """
    batch = CHUNK_SLICES * (8 if encoder.device.type == "cuda" else 1)
    precision = str(encoder.dtype).removeprefix("torch.")
    log.info("%d slices at %d px on %s in %s", len(slices), encoder.size, encoder.device, precision)
    pictures = (picture(*source, encoder.size, scaling) for source in each_slice(slices, images))
    shape = (encoder.depth, len(slices), encoder.grid**2, encoder.width)
    with write_store(destination, "embeddings") as store:
        store.attrs.update(slices=slice_keys(slices), device=encoder.device.type, precision=precision)
        tokens = add_array(store, "tokens", shape, np.float16, (1, CHUNK_SLICES, *shape[2:]), compress=False)
        attention = []
        for start in progress(range(0, len(slices), batch), "embedding"):
            stack = np.stack(list(islice(pictures, batch)))
            encoding = encoder(stack[:, :, ::-1].copy() if mirrored else stack)
            if not np.isfinite(encoding.tokens[-1]).all():
                raise InputError("The backbone gave tokens that are not finite. Check its weights and std.")
            tokens[:, start : start + batch] = encoding.tokens
            if encoding.attention is not None:
                attention.append(encoding.attention)
        if attention:
            put_array(store, "attention", np.concatenate(attention, axis=1), rows_per_chunk=1)
