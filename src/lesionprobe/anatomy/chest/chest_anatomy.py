"""The anatomy of chest CT."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from lesionprobe.anatomy.chest.blobs import blob_response
from lesionprobe.anatomy.chest.chest_scan import LUNG_WINDOW, NOT_AXIAL_CT, ChestScan, is_axial_ct
from lesionprobe.anatomy.chest.lung_test import shows_lung
from lesionprobe.anatomy.chest.lungs import body_and_lung
from lesionprobe.anatomy.chest.mass_implants import implant_masses
from lesionprobe.anatomy.chest.nodule_implants import ImplantSettings, implant
from lesionprobe.anatomy.protocol import Traits
from lesionprobe.anatomy.scans import Scan, is_crop
from lesionprobe.anatomy.slices import Limits, Series, Slice
from lesionprobe.imaging.view import square_coverage

if TYPE_CHECKING:
    from torch import Tensor

    from lesionprobe.anatomy.crops import Crops, Draws

A_CROP = "it is a crop, so no lung can be found in it. With a mask, it can only teach the detector"
NO_LUNG = "no lung was found in it"
# For a lone slice of 1 mm. It makes about eight implants on a slice through the middle of the lungs.
_PER_LITRE = 300
_SOLID_HU = -350
_LEAST_PART_SOLID_MM = 8  # Below it, the blurred rim of a solid nodule looks like ground glass.


class Chest:
    """The regions `body` and `lung`, the controls `lung_fraction` and `blob`, and lesions in 3D."""

    traits = Traits(
        noun="nodule",
        organ="lung",
        in_3d=True,
        canvas_px=None,
        reach_mm=100,
        background=-850,
        lesion_code=("27925004", "SCT", "Nodule"),
        organ_code=("39607008", "SCT", "Lung"),
        polarity=1,
        window=LUNG_WINDOW,
    )
    textures: Sequence[str] = ("solid", "part-solid", "ground glass")
    ceiling = 1300 / 1400  # 300 HU, at which crops of nodules are commonly cut off

    def __init__(self, implants: ImplantSettings | None = None) -> None:
        self.implants = implants or ImplantSettings()

    def limits(self, image: Series, usual: Limits) -> Limits:
        return usual

    def regions(self, slice: Slice) -> Mapping[str, np.ndarray]:
        if slice.modality != "CT":
            return {}
        return dict(zip(("body", "lung"), body_and_lung(slice.source, slice.view), strict=True))

    def controls(self, slice: Slice, regions: Mapping[str, np.ndarray]) -> Mapping[str, np.ndarray]:
        if "lung" not in regions:
            return {}
        in_lung = square_coverage(regions["lung"], slice.size) >= 0.5
        return {
            "lung_fraction": regions["lung"],
            "blob": blob_response(slice.picture, slice.pixel_mm) * in_lung,
        }

    def refusal(self, image: Series) -> str | None:
        if not is_axial_ct(image):
            return NOT_AXIAL_CT
        if is_crop(image):
            return A_CROP
        return None if any(shows_lung(image)) else NO_LUNG

    def scan(self, image: Series, limits: Limits, indices: Sequence[int] | None = None) -> Scan:
        return ChestScan.of(image, indices)

    def implant(self, scan: Scan, rng: np.random.Generator) -> tuple[Scan, np.ndarray]:
        assert isinstance(scan, ChestScan), "an anatomy that overrides `scan` must override `implant` too"
        lone = replace(self.implants, per_litre=_PER_LITRE / scan.thickness_mm, varied=False)
        return implant(scan, rng, lone if len(scan.hu) == 1 else self.implants)

    def implant_crops(self, crops: "Crops", draws: "Draws") -> tuple["Tensor", "Tensor"]:
        from lesionprobe.anatomy.chest.crop_nodules import implant_crops  # It needs torch.

        return implant_crops(crops, draws)

    def implant_masses(
        self, values: np.ndarray, organ: np.ndarray, voxel_mm: float, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        return implant_masses(values, organ, voxel_mm, rng)

    def texture(self, values: np.ndarray, diameter_mm: float) -> str:
        solid, part_solid, ground_glass = self.textures
        share = np.mean(values > _SOLID_HU)
        if share < 0.05:
            return ground_glass
        return part_solid if share < 0.4 and diameter_mm >= _LEAST_PART_SOLID_MM else solid
