"""The cube around the first visit's lesion, and its regions. Arrays are z, y, x along the patient's axes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk

from lesionprobe.base.errors import InputError
from lesionprobe.forecast.cohort import REGIONS, SIDE
from lesionprobe.forecast.data.registration import antialiased, to_image
from lesionprobe.ingest.volumes.volume_files import Volume

ENLARGED = 112  # Voxels along each axis of what an encoder sees.


@dataclass(frozen=True)
class CropSettings:
    spacing_mm: float = 2.1
    coverage_voxels: int = 112
    crop_voxels: int = 64
    ring_mm: float = 20.0


class Crop:
    """Centred on the bounding box of `lesion`, the first visit's. No later visit has a say in it."""

    def __init__(self, lesion: Volume, settings: CropSettings) -> None:
        points = lesion.points()
        if not len(points):
            raise InputError("its mask holds no lesion")
        self._lesion, self._settings = lesion, settings
        self.centre = (points.min(axis=0) + points.max(axis=0)) / 2
        self._side_mm = settings.crop_voxels * settings.spacing_mm

    def covers(self, lesion: Volume, transform: sitk.Euler3DTransform) -> bool:
        """Whether a later visit's lesion, once registered, lies inside the cube of the coverage check."""
        rotation = np.reshape(transform.GetMatrix(), (3, 3))
        offsets = (lesion.points() - transform.TransformPoint(self.centre.tolist())) @ rotation
        return bool((np.abs(offsets) <= self._settings.coverage_voxels * self._settings.spacing_mm / 2).all())

    def sample(self, image: sitk.Image, transform: sitk.Transform) -> np.ndarray:
        """The crop of a visit, with 0 beyond its field of view."""
        return self._resample(
            antialiased(image, self._settings.spacing_mm), transform, self._settings.crop_voxels
        )

    def core(self, voxels: int) -> np.ndarray:
        return self._resample(to_image(self._lesion), sitk.Transform(), voxels) >= 0.5

    def regions(self, images: Sequence[sitk.Image], transforms: Sequence[sitk.Transform]) -> np.ndarray:
        """float32 (5, 7, 7, 7): each token's share in each of `REGIONS`."""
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
        cells = np.stack([masks[name] for name in REGIONS]).reshape(-1, *(SIDE, ENLARGED // SIDE) * 3)
        return cells.mean(axis=(2, 4, 6), dtype=np.float32)

    def _resample(
        self, image: sitk.Image, transform: sitk.Transform, voxels: int, interpolator: int = sitk.sitkLinear
    ) -> np.ndarray:
        step = self._side_mm / voxels
        origin = (self.centre - step * (voxels - 1) / 2).tolist()
        return sitk.GetArrayFromImage(
            sitk.Resample(
                image, [voxels] * 3, transform, interpolator, origin, [step] * 3, np.eye(3).ravel().tolist()
            )
        )
