"""How a detector is made. The config sets some of this, and the ablation benchmark the rest."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from lesionprobe.anatomy.chest.chest_anatomy import Chest
from lesionprobe.anatomy.chest.nodule_implants import ImplantSettings
from lesionprobe.anatomy.loading import load_anatomy
from lesionprobe.anatomy.protocol import Anatomy, Traits
from lesionprobe.imaging.pictures import Scaling


@dataclass(frozen=True)
class PlaneSettings:
    """The two outer channels are the brightest of `depth` planes on each side, 2.5 mm apart.

    `step_mm` lies between coronal planes, and between sagittal ones. With `side_px`, the canvas is the
    whole picture at about that many pixels, and `pixel_mm` is not used.
    """

    pixel_mm: float = 0.6
    depth: int = 2
    step_mm: float = 2.5
    side_px: int | None = None


@dataclass(frozen=True)
class ProbeSettings:
    """With `hidden` 0 it is a logistic regression."""

    hidden: int = 256
    epochs: int = 6


@dataclass(frozen=True)
class OutlineSettings:
    """How the outliner is fitted. `seed`, `folds`, `rounds`, `steps` and `alarms` are in the config.

    Attributes:
        rounds: of self-training. With 0, nothing is learnt from unlabelled images.
        steps: of training without labels. It grows with the labelled series, to five times as many.
        sure: the share of the series whose guessed outlines are learnt from.
        first_height, height: where a guess is cut, as shares of its peak: the first probe's, and later ones.
        deep, adds: as in `Decoder`.
        blend: as in `Outliner`.
        keeps: the values of `Rule.keep` that are tried, in order of preference.
        alarms: the false alarms a scan that may pass, or None for no operating point.
    """

    seed: int = 0
    folds: int = 3
    rounds: int = 4
    steps: int = 120
    sure: float = 0.7
    first_height: float = 0.15
    height: float = 0.35
    deep: bool = True
    adds: bool = False
    blend: float = 0.7
    keeps: Sequence[float] = (0.5, 0.1, 0)
    alarms: float | None = 1

    def after(self, first: ProbeSettings, traits: Traits) -> Self:
        """For a `first` probe of those settings. Self-training is linear, and cannot follow one that is not.

        Lesions in 3D are small and may be many, so none is dropped for being weaker than another. Only
        they have an operating point.
        """
        own = replace(self, rounds=0, adds=True, blend=0) if first.hidden else self
        return replace(own, keeps=(0,)) if traits.in_3d else replace(own, alarms=None)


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
    anatomy: str = "chest"
    scaling: Scaling = field(default_factory=Scaling)
    crops: int = 20_000

    @classmethod
    def from_config(cls, section: Mapping[str, Any]) -> Self:
        rest = dict(section)
        cut = PlaneSettings(pixel_mm=rest.pop("pixel_mm"))
        return cls(cut=cut, **rest)

    def for_anatomy(self, name: str, scaling: Scaling) -> Self:
        """With the canvas and the views that the anatomy allows. `name` is as in `cohort.anatomy`."""
        anatomy = load_anatomy(name)
        in_3d = anatomy.traits.in_3d
        return replace(
            self,
            views=self.views if in_3d else ["axial"],
            cut=replace(self.cut, depth=self.cut.depth if in_3d else 0, side_px=anatomy.traits.canvas_px),
            anatomy=name,
            scaling=Scaling() if isinstance(anatomy, Chest) else scaling,  # Its scan has a fixed window.
        )

    def load_anatomy(self) -> Anatomy:
        return Chest(self.implants) if self.anatomy == "chest" else load_anatomy(self.anatomy)
