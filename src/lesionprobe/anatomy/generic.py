"""The anatomy that assumes nothing about the organ, and the base for a user's own."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy import ndimage

from lesionprobe.anatomy.body import body_in, upright_hu
from lesionprobe.anatomy.checks import checked_lesion, regions_of
from lesionprobe.anatomy.protocol import Traits
from lesionprobe.anatomy.scans import ORGAN_SIZE, SIZE, PictureScan, Scan, thickness_of
from lesionprobe.anatomy.slices import Limits, Series, Slice
from lesionprobe.imaging.view import square_coverage

_RADII = (0.015, 0.14)  # as shares of the picture's side
_BLACK = 0.04


class Generic:
    """Any image of any modality. Its only region is `body`, on CT, and its lesions are blobs in one slice.

    Lesions are implanted in the last of `regions`, and looked for there. Without regions, that is anywhere.

    >>> class Brain(Generic):
    ...     def regions(self, slice):
    ...         return {"head": slice.picture > 0.1}
    """

    traits = Traits()
    lesions_a_slice = 3

    def limits(self, image: Series, usual: Limits) -> Limits:
        return usual

    def regions(self, slice: Slice) -> Mapping[str, np.ndarray]:
        return {"body": body_in(upright_hu(slice.source, slice.view))} if slice.modality == "CT" else {}

    def controls(self, slice: Slice, regions: Mapping[str, np.ndarray]) -> Mapping[str, np.ndarray]:
        return {}

    def refusal(self, image: Series) -> str | None:
        return None

    def lesion(
        self, picture: np.ndarray, centre: tuple[int, int], pixel_mm: float, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """The `picture` with one synthetic lesion around `centre` (row, column), and the lesion's mask.

        Both pictures are upright float (512, 512) from 0 to 1, and the mask is bool of that shape. This
        one is a lumpy blob that is brighter or darker than its place, and keeps some of the texture there.
        """
        radius = len(picture) * _RADII[0] * (_RADII[1] / _RADII[0]) ** rng.random()
        box = tuple(np.s_[max(at - int(2.5 * radius), 0) : at + int(2.5 * radius) + 1] for at in centre)
        old = picture[box]
        down, right = np.ix_(
            *(np.arange(n) + side.start - at for n, side, at in zip(old.shape, box, centre, strict=True))
        )
        angle = np.arctan2(down, right)
        lumps = sum(rng.uniform(0, 0.5 / k) * np.cos(k * angle + rng.uniform(0, 7)) for k in range(2, 7))
        depth = 1 + lumps - np.hypot(down, right) / radius  # in radii below the edge
        share = (0.5 + depth / rng.uniform(0.05, 0.4)).clip(0, 1)
        level, contrast = float(np.median(old[depth > 0])), rng.uniform(0.1, 0.4)
        brighter = level < contrast or (level + contrast < 1 and rng.random() < 0.5)
        texture = rng.uniform(0.3, 1) * (old - ndimage.gaussian_filter(old, radius / 3))
        new, mask = picture.copy(), np.zeros(picture.shape, bool)
        new[box] += share * (level + (contrast if brighter else -contrast) + texture - old)
        mask[box] = depth > 0
        return new.clip(0, 1), mask

    def scan(self, image: Series, limits: Limits, indices: Sequence[int] | None = None) -> Scan:
        rows = list(range(image.grid.shape[0]) if indices is None else indices)
        pictures = np.empty((len(rows), SIZE, SIZE), np.float16)
        organ = np.empty((len(rows), ORGAN_SIZE, ORGAN_SIZE), bool)
        for row, index in enumerate(rows):
            one = Slice.of(image, index, limits, SIZE)
            *_, narrowest = one.inside, *regions_of(self, one).values()
            pictures[row], organ[row] = one.picture, square_coverage(narrowest, ORGAN_SIZE) >= 0.5
        positions = image.grid.positions[rows]
        return PictureScan(pictures, positions, one.view.side_mm, thickness_of(image), organ, one.inside)

    def implant(self, scan: Scan, rng: np.random.Generator) -> tuple[Scan, np.ndarray]:
        """Tries `lesions_a_slice` times in each slice, and leaves out a lesion that would touch another."""
        assert isinstance(scan, PictureScan), "an anatomy that overrides `scan` must override `implant` too"
        pictures, labels = scan.pictures.copy(), np.zeros(scan.pictures.shape, bool)
        cell = SIZE // ORGAN_SIZE
        for picture, taken, organ in zip(pictures, labels, scan.organ, strict=True):
            places = self._places(picture.astype(np.float32), organ)
            for _ in range(self.lesions_a_slice if len(places) else 0):
                row, column = (cell * places[rng.integers(len(places))] + rng.integers(cell, size=2)).tolist()
                new, mask = checked_lesion(
                    self.lesion, picture.astype(np.float32), (row, column), scan.pixel_mm, rng
                )
                if not (mask & taken).any():
                    picture[scan.inside] = new[scan.inside]
                    taken |= mask & scan.inside
        return replace(scan, pictures=pictures), labels

    def _places(self, picture: np.ndarray, organ: np.ndarray) -> np.ndarray:
        """int (places, 2): the row and column of each cell of `organ` that may be a lesion's centre."""
        cell = SIZE // ORGAN_SIZE
        # Where the organ is the whole picture, its black background would take most of the lesions.
        lit = ndimage.uniform_filter(picture[::cell, ::cell], 5) > _BLACK
        return np.argwhere(organ & lit if (organ & lit).any() else organ)
