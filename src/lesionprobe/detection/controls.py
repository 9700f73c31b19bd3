"""What the detector is compared with: the depth study's `knn`, `blob` and `lung_fraction`, on every slice."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from lesionprobe.encoders.catalog import Backbone
from lesionprobe.encoders.frozen import Encoder
from lesionprobe.files.storage import Store, put_array, write_store
from lesionprobe.imaging.images import Image
from lesionprobe.imaging.pictures import Scaling, picture
from lesionprobe.scoring.model_free import PATCH_PIXELS, anatomy_of
from lesionprobe.scoring.neighbours import knn_distance

GRID = 16
_BANK_SLICES = 128
_KIND = "control_bank"


class Controls:
    """`knn` is taken at block 1, which tail gap chooses for every trained backbone that was tried."""

    def __init__(
        self, backbone: Backbone, weights: str | Path, device: str = "auto", precision: str = "auto"
    ) -> None:
        self._encoder = Encoder(backbone, weights, GRID, device, precision, blocks=1)
        self._device = device

    def write_bank(self, images: Sequence[Image], seed: int, path: str | Path) -> None:
        rng, each = np.random.default_rng(seed), -(-_BANK_SLICES // len(images))
        tokens = [self._tokens(image, rng.permutation(image.grid.shape[0])[:each]) for image in images]
        with write_store(path, _KIND) as store:
            store.attrs.update(patients=[image.patient for image in images], counts=list(map(len, tokens)))
            put_array(store, "tokens", np.concatenate(tokens))

    def maps(self, image: Image, bank: str | Path) -> dict[str, np.ndarray]:
        """Upright squares for every slice: `knn`, `body` and `lung` of 16 a side, and `blob` of 256."""
        store, indices = Store(bank, _KIND), np.arange(image.grid.shape[0])
        others = np.repeat(store.attrs["patients"], store.attrs["counts"]) != image.patient
        knn = knn_distance(store.load("tokens")[others], self._tokens(image, indices), device=self._device)
        squares = (picture(image, index, GRID * PATCH_PIXELS, Scaling()) for index in indices.tolist())
        anatomy = [anatomy_of(image, index, square, GRID) for index, square in enumerate(squares)]
        maps = {name: np.array([own[name] for own in anatomy], np.float32) for name in anatomy[0]}
        return {"knn": knn.reshape(-1, GRID, GRID), **maps}

    def _tokens(self, image: Image, indices: np.ndarray) -> np.ndarray:
        batches = (
            np.stack([picture(image, index, self._encoder.size, Scaling()) for index in part])
            for part in np.array_split(indices, -(-len(indices) // 8))
        )
        return np.concatenate(
            [self._encoder(batch).tokens.reshape(-1, self._encoder.width) for batch in batches]
        )
