"""The cube around the first visit's lesion, and its regions. Arrays are z, y, x along the patient's axes.

Of a picture it is a square, whose arrays have one z.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from lesionprobe.base.errors import InputError
from lesionprobe.forecast.cohort import REGIONS, SIDE
from lesionprobe.forecast.data.registration import Motion, antialiased, matrix_of, no_motion, to_image
from lesionprobe.ingest.volumes.volume_files import Volume

ENLARGED = 112  # Voxels along each axis of what an encoder sees.
_LEAST_HELD, _LEAST_SEEN = 0.5, 0.9  # of a lesion


@dataclass(frozen=True)
class CropSettings:
    spacing_mm: float = 2.1
    coverage_voxels: int = 112
    crop_voxels: int = 64
    ring_mm: float = 20.0


def largest_part(lesions: np.ndarray) -> np.ndarray:
    labels, _ = ndimage.label(lesions, np.ones((3,) * lesions.ndim))
    return labels == 1 + np.bincount(labels[lesions])[1:].argmax()


class Crop:
    """Centred on the bounding box of `lesion`, the first visit's. No later visit has a say in it.

    Of lesions that lie too far apart for it, the largest is the centre if the crop then holds more.
    """

    def __init__(self, lesion: Volume, settings: CropSettings) -> None:
        if not len(points := lesion.points()):
            raise InputError("its mask holds no lesion")
        self._lesion, self._settings = lesion, settings
        self._side_mm = settings.crop_voxels * settings.spacing_mm
        parts = points, replace(lesion, values=largest_part(lesion.values)).points()
        centres = [(part.min(axis=0) + part.max(axis=0)) / 2 for part in parts]
        self.centre = max(centres, key=lambda centre: self._held(points - centre).sum())
        self._points = points[self._held(points - self.centre)]
        if len(self._points) <= _LEAST_HELD * len(points) or not self.core(settings.crop_voxels).any():
            raise InputError(
                f"a crop of {self._side_mm:g} mm in voxels of {settings.spacing_mm:g} mm does not hold its "
                f"lesions, which span {np.ptp(points, axis=0).max():.0f} mm. See forecast.crop"
            )

    def covers(self, lesion: Volume, transform: Motion) -> bool:
        """Whether a registered later lesion lies in the coverage check's cube, and mostly in the crop."""
        offsets = (lesion.points() - transform.TransformPoint(self.centre.tolist())) @ np.linalg.inv(
            matrix_of(transform)
        ).T
        inside = (np.abs(offsets) <= self._settings.coverage_voxels * self._settings.spacing_mm / 2).all()
        return bool(inside and self._held(offsets).sum() >= _LEAST_HELD * len(offsets))

    def unseen(self, image: Volume, transform: Motion) -> str:
        """What is wrong if a later scan ends short of the first lesion, or "". Blank slices are padding."""
        points = (self._points - self.centre) @ matrix_of(transform).T + transform.TransformPoint(
            self.centre.tolist()
        )
        places, seen = (
            np.rint((points - image.origin) @ np.linalg.inv(image.steps)),
            np.ones(len(points), bool),
        )
        for axis in (axes := range(image.values.ndim)):
            across = tuple(other for other in axes if other != axis)
            seen &= np.isin(places[:, axis], np.flatnonzero(np.ptp(image.values, axis=across)))
        share = seen.mean()
        return f"its scan covers only {share:.0%} of the first visit's lesion" if share < _LEAST_SEEN else ""

    def sample(self, image: sitk.Image, transform: sitk.Transform) -> np.ndarray:
        """The crop of a visit, with 0 beyond its field of view."""
        return self._resample(
            antialiased(image, self._settings.spacing_mm), transform, self._settings.crop_voxels
        )

    def core(self, voxels: int) -> np.ndarray:
        return self._resample(to_image(self._lesion), no_motion(len(self.centre)), voxels) >= 0.5

    def regions(self, images: Sequence[sitk.Image], transforms: Sequence[sitk.Transform]) -> np.ndarray:
        """float32 (5, z, y, x): each token's share in each of `REGIONS`."""
        core, step = self.core(ENLARGED), self._side_mm / ENLARGED
        bed = core
        if core.any():
            distances = sitk.SignedMaurerDistanceMap(
                sitk.GetImageFromArray(core.astype(np.uint8)), squaredDistance=False
            )
            bed = sitk.GetArrayFromImage(distances) * step <= self._settings.ring_mm
        seen = [
            self._resample(image * 0 + 1, own, ENLARGED, sitk.sitkNearestNeighbor) > 0
            for image, own in zip(images, transforms, strict=True)
        ]
        valid = np.all(seen, axis=0)
        masks = {"core": core, "bed": bed, "ring": bed & ~core, "outside": valid & ~bed, "grid": valid}
        token = (SIDE, ENLARGED // SIDE)
        cells = np.stack([masks[name] for name in REGIONS]).reshape(
            -1, *(token if len(core) > 1 else (1, 1)), *token * 2
        )
        return cells.mean(axis=(2, 4, 6), dtype=np.float32)

    def _held(self, offsets: np.ndarray) -> np.ndarray:
        return (np.abs(offsets) <= self._side_mm / 2).all(axis=1)

    def _resample(
        self, image: sitk.Image, transform: sitk.Transform, voxels: int, interpolator: int = sitk.sitkLinear
    ) -> np.ndarray:
        step = self._side_mm / voxels
        origin = (self.centre - step * (voxels - 1) / 2).tolist()
        axes = len(origin)
        found = sitk.Resample(
            image,
            [voxels] * axes,
            transform,
            interpolator,
            origin,
            [step] * axes,
            np.eye(axes).ravel().tolist(),
        )
        return sitk.GetArrayFromImage(found).reshape(-1, voxels, voxels)
