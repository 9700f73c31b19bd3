"""What the detector is compared with: the depth study's `knn` and the anatomy's controls, on every slice."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from lesionprobe.anatomy.checks import controls_of, limits_of, regions_of, scan_of
from lesionprobe.anatomy.chest.chest_anatomy import Chest
from lesionprobe.anatomy.loading import load_anatomy
from lesionprobe.anatomy.patch_maps import on_patches
from lesionprobe.anatomy.protocol import Anatomy
from lesionprobe.anatomy.slices import Slice
from lesionprobe.detection.card import BACKBONE, read_card
from lesionprobe.detection.hessian import hessian_map
from lesionprobe.detection.refits import Refits
from lesionprobe.encoders.catalog import Backbone
from lesionprobe.encoders.frozen import FrozenEncoder
from lesionprobe.files.storage import Store, put_array, write_store
from lesionprobe.imaging.images import Image
from lesionprobe.imaging.pictures import Scaling
from lesionprobe.imaging.view import View
from lesionprobe.scoring.neighbours import knn_distance
from lesionprobe.scoring.scorer_names import BRIGHT, CENTRE, DARK

GRID = 16
_SIZE = 256
_BANK_SLICES = 128
_KIND = "control_bank"


class AnatomyMaps(NamedTuple):
    """float32 upright squares (slices, side, side) by name, and 0 in a slice that lacks that map.

    The side is 16 for the shares of a boolean map, and 256 for a float one.
    """

    regions: dict[str, np.ndarray]
    controls: dict[str, np.ndarray]


class Controls:
    """`knn` is taken at block 1, which is the best on chest CT. It is a weak control in other organs."""

    def __init__(
        self,
        backbone: Backbone,
        weights: str | Path,
        device: str = "auto",
        precision: str = "auto",
        *,
        anatomy: Anatomy | None = None,
        scaling: Scaling | None = None,
        refits: Refits | None = None,
    ) -> None:
        self.anatomy, self._refits = anatomy or Chest(), refits
        self._encoder = FrozenEncoder(backbone, weights, GRID, device, precision, blocks=1)
        self._device, self._scaling = device, scaling or Scaling()
        self._banks: dict[tuple[Path, int], tuple[np.ndarray, np.ndarray]] = {}

    @classmethod
    def beside(
        cls, detector: str | Path, device: str = "auto", precision: str = "auto", refits: Refits | None = None
    ) -> Self:
        """With the backbone and anatomy of a detector's folder. It imports any user's code that it names."""
        card = read_card(detector)
        anatomy, scaling = load_anatomy(card["anatomy"]), Scaling(**card["scaling"])
        backbone, weights = Backbone(**card["backbone"]), Path(detector, BACKBONE)
        return cls(backbone, weights, device, precision, anatomy=anatomy, scaling=scaling, refits=refits)

    def write_bank(self, images: Sequence[Image], seed: int, path: str | Path) -> None:
        rng, each = np.random.default_rng(seed), -(-_BANK_SLICES // len(images))
        tokens = [self._tokens(image, rng.permutation(image.grid.shape[0])[:each]) for image in images]
        with write_store(path, _KIND) as store:
            store.attrs.update(patients=[image.patient for image in images], counts=list(map(len, tokens)))
            put_array(store, "tokens", np.concatenate(tokens))

    @staticmethod
    def bank_checksum(path: str | Path) -> str:
        store = Store(path, _KIND)
        return hashlib.sha256(
            store.load("tokens").tobytes() + repr(store.attrs["patients"]).encode()
        ).hexdigest()

    def maps(self, image: Image, bank: str | Path) -> dict[str, np.ndarray]:
        """`knn` and all of `anatomy_maps`, for every slice."""
        regions, controls = self.anatomy_maps(image, range(image.grid.shape[0]))
        return {"knn": self.knn(image, bank), **regions, **controls}

    def knn(self, image: Image, bank: str | Path) -> np.ndarray:
        """(slices, 16, 16), against the bank's tokens of other patients. Padding gets the median."""
        indices = np.arange(image.grid.shape[0])
        (rows, patients), tokens = self._bank(bank), self._tokens(image, indices)
        own = np.full(len(tokens), image.patient)
        knn = knn_distance(rows, tokens, bank_groups=patients, query_groups=own, device=self._device)
        maps = np.full((len(indices), GRID, GRID), np.median(knn))
        maps[:, View.of(image.grid).unpadded(GRID)] = knn.reshape(len(indices), -1)
        return maps

    def maps_in_3d(self, image: Image) -> dict[str, np.ndarray]:
        """For a 3D anatomy, the refitted probes and, without gaps, `hessian`: (slices, 256, 256)."""
        if not self.anatomy.traits.in_3d:
            return {}
        scan = scan_of(self.anatomy, image, limits_of(self.anatomy, image, self._scaling.limits(image)))
        found = self._refits.maps(scan, image.patient) if self._refits else {}
        return found | ({"hessian": hessian_map(scan, self.anatomy.traits.polarity)} if scan.whole else {})

    def shared_maps(self, image: Image) -> dict[str, np.ndarray]:
        """`centre`, `bright` and `dark`, which every cohort has: float32 (slices, 256, 256)."""
        bright = np.stack([self._slice(image, index, _SIZE).picture for index in range(image.grid.shape[0])])
        steps = np.linspace(-1, 1, _SIZE, dtype=np.float32)
        centre = np.broadcast_to(-np.hypot(steps[:, None], steps), bright.shape)
        return {CENTRE: centre, BRIGHT: bright, DARK: -bright}

    def anatomy_maps(self, image: Image, indices: Sequence[int]) -> AnatomyMaps:
        found = AnatomyMaps({}, {})
        for row, index in enumerate(indices):
            one = self._slice(image, index, _SIZE)
            regions = regions_of(self.anatomy, one)
            for stacks, maps in zip(found, (regions, controls_of(self.anatomy, one, regions)), strict=True):
                for name, square in maps.items():
                    side = GRID if square.dtype == bool else _SIZE
                    if name not in stacks:
                        stacks[name] = np.zeros((len(indices), side, side), np.float32)
                    stacks[name][row] = on_patches(square, side)
        return found

    def _bank(self, path: str | Path) -> tuple[np.ndarray, np.ndarray]:
        """Its tokens and their patients. A job's series share one reading, until the store is replaced."""
        store = Store(path, _KIND)
        if (key := (store.path, (store.path / "zarr.json").stat().st_mtime_ns)) not in self._banks:
            patients = np.repeat(store.attrs["patients"], store.attrs["counts"])
            self._banks = {key: (store.load("tokens"), patients)}
        return self._banks[key]

    def _slice(self, image: Image, index: int, size: int) -> Slice:
        return Slice.of(image, index, limits_of(self.anatomy, image, self._scaling.limits(image)), size)

    def _tokens(self, image: Image, indices: np.ndarray) -> np.ndarray:
        batches = (
            np.stack([self._slice(image, index, self._encoder.size).picture for index in part])
            for part in np.array_split(indices, -(-len(indices) // 8))
        )
        tokens = np.concatenate([self._encoder(batch).tokens[0] for batch in batches])
        return tokens[:, View.of(image.grid).unpadded(GRID).ravel()].reshape(-1, self._encoder.width)
