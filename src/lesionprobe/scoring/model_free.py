"""What can be said of a patch with no model: its pixels, its share of body and lung, and how blob-like it is.

These are stored like a backbone's tokens, with one block, so that the controls run through the same code.
"""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import ndimage

from lesionprobe.anatomy.chest.lungs import body_and_lung
from lesionprobe.base.jobs import progress
from lesionprobe.files.shards import CHUNK_SLICES, slice_keys
from lesionprobe.files.storage import add_array, put_array, write_store
from lesionprobe.imaging.images import Image
from lesionprobe.imaging.pictures import Scaling, each_slice, picture
from lesionprobe.imaging.view import View, square_coverage

PATCH_PIXELS = 16
BLOB_RADII_MM = (2.0, 3.0, 4.5, 7.0, 12.0)


def raw_patches(square: np.ndarray, grid: int) -> np.ndarray:
    """A square picture as (grid², pixels of a patch), in the order of a backbone's tokens."""
    side = len(square) // grid
    return square.reshape(grid, side, grid, side).swapaxes(1, 2).reshape(grid**2, side**2)


def blob_response(square: np.ndarray, pixel_mm: float) -> np.ndarray:
    """The strongest scale-normalised Laplacian of Gaussian over nodule sizes, for bright blobs only."""
    sigmas = np.array(BLOB_RADII_MM) / np.sqrt(2) / pixel_mm
    responses = [-(sigma**2) * ndimage.gaussian_laplace(square, sigma) for sigma in sigmas]
    return np.maximum(np.max(responses, axis=0), 0)


def anatomy_of(image: Image, index: int, square: np.ndarray, grid: int) -> dict[str, np.ndarray]:
    """Of a CT slice and its picture: the `body` and `lung` shares (grid, grid), and `blob` at each pixel."""
    view, size = View.of(image.grid), len(square)
    body, lung = body_and_lung(image.read(index), view)
    blobs = blob_response(square, view.side_mm / size) * (square_coverage(lung, size) >= 0.5)
    return {"body": square_coverage(body, grid), "lung": square_coverage(lung, grid), "blob": blobs}


def describe_slices(
    slices: pd.DataFrame,
    images: Mapping[str, str | Path],
    grid: int,
    scaling: Scaling,
    destination: str | Path,
) -> None:
    """Store `tokens` (1, slices, patches, 256) and, if all is CT, `body`, `lung` and `blob`."""
    size = grid * PATCH_PIXELS
    pixels = []
    anatomy: dict[str, list[np.ndarray]] = {"body": [], "lung": [], "blob": []}
    for image, index in progress(each_slice(slices, images), "masks of body and lung", len(slices)):
        square = picture(image, index, size, scaling)
        pixels.append(raw_patches(square, grid))
        if image.modality == "CT":
            for name, values in anatomy_of(image, index, square, grid).items():
                anatomy[name].append(raw_patches(values, grid).max(axis=1))
    tokens = np.array([pixels], dtype=np.float16)
    with write_store(destination, "embeddings") as store:
        store.attrs["slices"] = slice_keys(slices)
        chunks = (1, CHUNK_SLICES, *tokens.shape[2:])
        add_array(store, "tokens", tokens.shape, tokens.dtype, chunks)[...] = tokens
        for name, maps in anatomy.items():
            if len(maps) == len(slices):
                put_array(store, name, np.array([maps], dtype=np.float32))
