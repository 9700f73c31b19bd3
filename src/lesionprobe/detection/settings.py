"""How a detector is made. The config sets some of this, and the ablation benchmark the rest."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from lesionprobe.anatomy.chest.nodule_implants import ImplantSettings


@dataclass(frozen=True)
class PlaneSettings:
    """The two outer channels are the brightest of `depth` planes on each side, 2.5 mm apart.

    `step_mm` lies between coronal planes, and between sagittal ones.
    """

    pixel_mm: float = 0.6
    depth: int = 2
    step_mm: float = 2.5


@dataclass(frozen=True)
class ProbeSettings:
    """With `hidden` 0 it is a logistic regression."""

    hidden: int = 256
    epochs: int = 6


@dataclass(frozen=True)
class FitSettings:
    """The keys of the same names in the config's `detect`, and the settings of each step."""

    seed: int = 0
    scans: int = 24
    planes: int = 240
    folds: int = 3
    views: Sequence[str] = ("axial", "coronal", "sagittal")
    blocks: Sequence[int] = ()
    cut: PlaneSettings = PlaneSettings()
    implants: ImplantSettings = field(default_factory=ImplantSettings)
    probe: ProbeSettings = ProbeSettings()

    @classmethod
    def from_config(cls, section: Mapping[str, Any]) -> Self:
        rest = dict(section)
        cut = PlaneSettings(pixel_mm=rest.pop("pixel_mm"))
        return cls(cut=cut, **rest)
