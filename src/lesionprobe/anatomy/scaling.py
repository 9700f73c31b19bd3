"""Intensity scaling in which an anatomy has the last word."""

from dataclasses import dataclass, field
from typing import Any

from lesionprobe.anatomy.checks import limits_of
from lesionprobe.anatomy.generic import Generic
from lesionprobe.anatomy.loading import load_anatomy
from lesionprobe.anatomy.protocol import Anatomy
from lesionprobe.imaging.images import Image
from lesionprobe.imaging.pictures import Scaling


@dataclass(frozen=True)
class AnatomyScaling(Scaling):
    anatomy: Anatomy = field(default_factory=Generic)

    def limits(self, image: Image) -> tuple[float, float]:
        return limits_of(self.anatomy, image, super().limits(image))


def load_scaling(anatomy: Any = None, **settings: Any) -> Scaling:
    """`settings` are those of `Scaling`, and `anatomy` is anything that `load_anatomy` takes, or None."""
    return (
        Scaling(**settings) if anatomy is None else AnatomyScaling(**settings, anatomy=load_anatomy(anatomy))
    )
