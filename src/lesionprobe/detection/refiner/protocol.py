"""What lesionprobe asks of a promptable segmenter. `docs/guides/own-refiner.md` shows how to write one."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from lesionprobe.base.errors import InputError
from lesionprobe.base.plugins import blamed_on

Box = tuple[float, float, float, float]
Point = tuple[float, float]


class Prompt(NamedTuple):
    """One way to point at a lesion, in pixels from the picture's top left corner.

    Attributes:
        box: its top, left, bottom and right edge, or None.
        inside, outside: the row and column of points that belong to it, and of points that do not.

    >>> Prompt(box=(10, 20, 30, 60)).inside
    ()
    """

    box: Box | None = None
    inside: tuple[Point, ...] = ()
    outside: tuple[Point, ...] = ()


@runtime_checkable
class Refiner(Protocol):
    """Turns a picture and prompts into a few possible outlines. Several threads may call it at once.

    >>> class WholeBox:
    ...     def outlines(self, picture, prompts):
    ...         boxes = [prompt.box for prompt in prompts if prompt.box]
    ...         found = np.zeros((len(boxes), *picture.shape[:2]), bool)
    ...         for outline, (top, left, bottom, right) in zip(found, np.rint(boxes).astype(int)):
    ...             outline[top:bottom, left:right] = True
    ...         return found, np.ones(len(boxes))
    >>> isinstance(WholeBox(), Refiner)
    True
    """

    def outlines(self, picture: np.ndarray, prompts: Sequence[Prompt]) -> tuple[np.ndarray, np.ndarray]:
        """At least one outline (n, side, side) and the quality (n,) of each, both from 0 to 1.

        `picture` is an upright float32 square (size, size, 3) from 0 to 1. The outlines cover it, at any
        side. All `prompts` point at the same lesion, and the first has a box unless none has.
        """


def proposals_of(
    refiner: Refiner, picture: np.ndarray, prompts: Sequence[Prompt]
) -> tuple[np.ndarray, np.ndarray]:
    """`Refiner.outlines` as float32. Raises InputError for a wrong answer, since it may be a user's."""
    step = f"{type(refiner).__name__}.outlines"
    with blamed_on(step):
        outlines, quality = (np.asarray(part, np.float32) for part in refiner.outlines(picture, prompts))
    if outlines.ndim != 3 or not outlines.size or len({*outlines.shape[1:]}) > 1:
        raise InputError(f"{step} must return square outlines (n, side, side), not {outlines.shape}.")
    if quality.shape != outlines.shape[:1]:
        raise InputError(f"{step} gave {len(outlines)} outlines, and qualities of shape {quality.shape}.")
    if not all(part.min() >= 0 and part.max() <= 1 for part in (outlines, quality)):
        raise InputError(f"{step}: outlines and qualities must lie from 0 to 1. Logits need a sigmoid.")
    return outlines, quality
