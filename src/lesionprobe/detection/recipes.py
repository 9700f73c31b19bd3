"""The two ways in which a detector is made. An anatomy's traits choose one."""

from collections.abc import Sequence
from dataclasses import dataclass

from lesionprobe.anatomy.generic import knows_lesions
from lesionprobe.anatomy.protocol import Anatomy, Traits

_ENOUGH_LABELLED = 3


@dataclass(frozen=True)
class Recipe:
    """What differs between lesions that one slice shows and lesions that only a volume does.

    Attributes:
        views: those of the config's `detect.views` that it can read.
        neighbours: the planes on each side that fill a picture's outer channels. With none, an image's own
            channels do, and each slice is implanted in and scored by itself.
        slices_an_image: it is fitted on more images than `detect.scans` until they average this many slices.
        chooses_blocks: whether implants choose the blocks, in place of three later ones.
        hidden: the widths of the probe's hidden layer, which are tried until one finds the implants.
        networks: whether 3D networks score whole scans.
        keeps: the values of `Thresholds.keep` that are tried, in order of preference.
        refines: whether a refiner may draw the edge of what the head finds.
        operating_point: whether candidates pass by a rate of false alarms.
        baselines: whether it is also compared with a Hessian filter, and with probes on other features.
    """

    views: Sequence[str]
    neighbours: int
    slices_an_image: int
    chooses_blocks: bool
    hidden: Sequence[int]
    networks: bool
    keeps: Sequence[float]
    refines: bool
    operating_point: bool
    baselines: bool


SLICES = Recipe(
    views=["axial"],
    neighbours=0,
    slices_an_image=5,
    chooses_blocks=False,
    hidden=(0, 256),  # A hidden layer learns the implants' artefacts, so it comes only where it must.
    networks=False,
    keeps=(0.1, 0),
    refines=True,
    operating_point=False,
    baselines=False,
)
VOLUMES = Recipe(
    views=["axial", "coronal", "sagittal"],
    neighbours=2,
    slices_an_image=1,
    chooses_blocks=True,
    hidden=(256,),
    networks=True,
    keeps=(0,),  # Such lesions are small and may be many, so none is dropped for being the weaker.
    refines=False,
    operating_point=True,
    baselines=True,
)


def recipe_of(traits: Traits) -> Recipe:
    return VOLUMES if traits.in_3d else SLICES


def may_refine(traits: Traits) -> bool:
    """Whether a refiner may draw the edges. An anatomy with a `background` trims them by density."""
    return recipe_of(traits).refines and traits.background is None


def needs_probe(anatomy: Anatomy, labelled: int) -> bool:
    """Whether the probe on synthetic lesions adds anything to the real lesions of that many patients.

    The blobs of `Generic` are a last resort, which one real lesion beats.
    """
    enough = _ENOUGH_LABELLED if knows_lesions(anatomy) else 1
    return recipe_of(anatomy.traits).networks or labelled < enough
