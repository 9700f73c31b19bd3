"""The names of scorers in tables. The Snakefile reads this, so it loads no numeric library."""

from collections.abc import Iterable
from difflib import get_close_matches
from functools import partial
from typing import TypeVar

from lesionprobe.base.errors import InputError
from lesionprobe.base.plugins import check_reference, is_reference

T = TypeVar("T")

BUILT_IN_SCORERS = ("knn", "residual", "residual_centred", "projection_energy")
DEFAULT_SCORERS = ("knn", "residual")

# Scores of a backbone that need no bank, and so are not chosen in `depth.scorers`.
ATTENTION, IMPLANT = "attention", "implant"
# Learned from other patients' real masks: a backbone's ceiling, and a control.
SUPERVISED, POSITION = "supervised", "position"
MIRRORED_SUFFIX = "_mirrored_masks"
# The controls of every anatomy.
RANDOM, PIXELS = "random", "pixel_knn"
CENTRE, BRIGHT, DARK = "centre", "bright", "dark"
_EVERY_COHORT = (RANDOM, PIXELS, CENTRE, BRIGHT, DARK, POSITION)
_TAKEN = (*BUILT_IN_SCORERS, ATTENTION, IMPLANT, SUPERVISED, *_EVERY_COHORT)
# Selectors: the one that the product uses, the papers', and a fixed share of the depth.
DEFAULT, TAIL_GAP, TWO_THIRDS = "default", "tail_gap", "two_thirds"
# Rules that choose a block by the masks of all patients, and of ten.
MASKS, TEN_MASKS = "masks", "ten_masks"
_PLAIN_NAMES = {
    DEFAULT: "the detector",
    RANDOM: "chance",
    PIXELS: "the rarity of raw pixels",
    CENTRE: "closeness to the centre",
    BRIGHT: "brightness alone",
    DARK: "darkness alone",
    POSITION: "the usual place of lesions",
    "blob": "a blob filter",
    "hessian": "a 3D blob filter",
    "lung_fraction": "the share of lung",
    "knn": "the rarity of a patch",
    "pixels": "a probe on raw pixels",
    "untrained": "an untrained encoder",
}


def bar_of(controls: Iterable[str]) -> str:
    """The first of the anatomy's own controls, or raw pixels if it has none."""
    return next((name for name in controls if name not in _EVERY_COHORT), PIXELS)


def scorer_name(entry: object) -> str:
    """Of a built-in name, a `my_module:name`, a class, a function or an instance.

    >>> scorer_name("my_module:MyScorer")
    'MyScorer'
    """
    if isinstance(entry, str):
        return entry.rpartition(":")[2]
    if isinstance(entry, partial):
        return scorer_name(entry.func)
    return getattr(entry, "__name__", type(entry).__name__)


def name_scorers(entries: Iterable[T]) -> dict[str, T]:
    """Each entry under its name, in order. Raises InputError for an unknown entry or a name in use."""
    named: dict[str, T] = {}
    for entry in entries:
        name = scorer_name(entry)
        check_name(name, entry)
        if name in named:
            raise InputError(f"Two scorers are named {name!r}, and tables could not tell them apart.")
        named[name] = entry
    return named


def check_name(name: str, entry: object) -> None:
    if isinstance(entry, str) and not is_reference(entry):
        if entry in BUILT_IN_SCORERS:
            return
        close = get_close_matches(entry.strip().lower(), BUILT_IN_SCORERS, 1)
        hint = f"Did you mean {close[0]!r}?" if close else "Name your own as 'my_module:name'."
        hint = "It is not chosen here: a run adds it wherever it can." if entry in _TAKEN else hint
        raise InputError(f"{entry!r} is not one of the scorers {', '.join(BUILT_IN_SCORERS)}. {hint}")
    if isinstance(entry, str):
        check_reference(entry)
    if name in _TAKEN or name.endswith(MIRRORED_SUFFIX):
        raise InputError(f"Tables keep the name {name!r} for a built-in score. Give your scorer another.")


def plain_name(control: str) -> str:
    """For a reader who has not seen the manual. A user's own control keeps its name."""
    return _PLAIN_NAMES.get(control, control.replace("_", " ").strip())


def region_title(region: str) -> str:
    """
    >>> region_title("all"), region_title("left_lung")
    ('all patches', 'in the left lung')
    """
    return "all patches" if region == "all" else f"in the {region.replace('_', ' ')}"
