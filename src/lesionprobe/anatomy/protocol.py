"""What lesionprobe needs to know about an organ. `docs/guides/own-anatomy.md` shows how to write your own."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol, runtime_checkable

import numpy as np

from lesionprobe.anatomy.scans import Scan
from lesionprobe.anatomy.slices import Limits, Series, Slice

if TYPE_CHECKING:  # Most jobs that load an anatomy need no torch.
    from torch import Tensor

    from lesionprobe.anatomy.crops import Crops, Draws

SHARED_CONTROLS = ("centre", "bright", "dark")


@dataclass(frozen=True)
class Traits:
    """How the detector treats an anatomy, and the words for it.

    Attributes:
        noun: what a lesion is called in captions and exports.
        organ: where lesions are looked for, in the same places.
        in_3d: whether `implant` makes lesions that span slices. Only then does the detector read
            neighbouring slices, and coronal and sagittal planes.
        canvas_px: about how many pixels wide the backbone sees the whole picture. With None, it sees
            400 mm around the organ, at `detect.pixel_mm`.
        reach_mm: how far a candidate reaches from its peak. None is no limit.
        background: the value, in the image's units, of what surrounds a lesion that is always brighter.
            An outline is then trimmed to what is well above it. None leaves it as the detector drew it.
        lesion_code: the value, coding scheme and meaning of the lesion in a DICOM export.
        organ_code: the same for the organ.
        control: `bright`, `dark` or `centre`: the control that every cohort has, and that is this anatomy's
            bar in place of its first own control.
        polarity: +1 where lesions are usually brighter than their place, -1 where darker, and 0 for either.
        window: the HU that become 0 and 1 in a CT, unless the config or the backbone states others.

    >>> Traits(noun="cyst", organ="kidney").in_3d
    False
    """

    noun: str = "lesion"
    organ: str = "tissue"
    in_3d: bool = False
    canvas_px: int | None = 336
    reach_mm: float | None = None
    background: float | None = None
    lesion_code: Sequence[str] = ("52988006", "SCT", "Lesion")
    organ_code: Sequence[str] = ("38266002", "SCT", "Entire body")
    control: str | None = None
    polarity: int = 0
    window: Limits = (-160, 240)  # soft tissue


class Anatomy(Protocol):
    """An organ, as seen in images alone. Subclass `Generic`, and override only what differs.

    A *map* is an upright square of any side that covers the same field as `Slice.picture`.
    """

    traits: Traits

    def limits(self, image: Series, usual: Limits) -> Limits:
        """The intensities that become 0 and 1. `usual` is what the config's `input` gives."""

    def regions(self, slice: Slice) -> Mapping[str, np.ndarray]:
        """Boolean maps by name, the widest first. A region that this slice cannot have is left out."""

    def controls(self, slice: Slice, regions: Mapping[str, np.ndarray]) -> Mapping[str, np.ndarray]:
        """Maps that score a lesion without a model. The first is the bar that an encoder must beat.

        A patch scores its share of a boolean map, and its maximum of a float one.
        """

    def refusal(self, image: Series) -> str | None:
        """Why lesions can be neither implanted nor looked for in this image, or None if they can."""

    def scan(self, image: Series, limits: Limits, indices: Sequence[int] | None = None) -> Scan:
        """The slices `indices`, or all, in memory and with the place where lesions can be."""

    def implant(self, scan: Scan, rng: np.random.Generator) -> tuple[Scan, np.ndarray]:
        """A copy of its own `scan` with synthetic lesions, and their voxels: bool (slices, 512, 512)."""


@runtime_checkable
class WithMasses(Protocol):
    """What a 3D anatomy may add, so that the detector also finds lesions of several centimetres."""

    def implant_masses(
        self, values: np.ndarray, organ: np.ndarray, voxel_mm: float, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """A copy of `values` (z, y, x), on cubic voxels, with masses, and their share of each voxel."""


@runtime_checkable
class WithCropImplants(Protocol):
    """What a 3D anatomy may add, so that its networks see a fresh lesion in every cube, and not `implant`'s.

    They see values in its `Traits.window`, and none above the share `ceiling` of that.
    """

    ceiling: float

    def implant_crops(self, crops: "Crops", draws: "Draws") -> tuple["Tensor", "Tensor"]:
        """Their values with a lesion at each centre, and its bool voxels."""


@runtime_checkable
class WithTextures(Protocol):
    """What an anatomy may add, so that sensitivity is also given for each of its `textures`."""

    textures: Sequence[str]

    def texture(self, values: np.ndarray, diameter_mm: float) -> str:
        """Which of them a lesion has, from the image's `values` (n,) in its outlines."""
