"""From a box around a lesion to its outline."""

import numpy as np

from lesionprobe.detection.refiner.protocol import Box, Prompt, Refiner, proposals_of
from lesionprobe.detection.refiner.windows import Squares, Window, box_of, without_specks

_CUT = 0.4
_SLACK = 0.12  # of a box's size: how far a lesion may reach beyond a box that was drawn in haste
_SOFTNESS = 0.1


def outline_in_box(refiner: Refiner, squares: Squares, row: int, box: np.ndarray) -> tuple[np.ndarray, float]:
    """The outline and its quality from 0 to 1. It and the `box` are bool source slices.

    Only the extent of the `box` counts. The outline is empty if the refiner finds nothing there.
    """
    soft, quality = soft_outline(refiner, squares, row, _upright(squares, box))
    return squares.view.restore(soft) > _CUT, quality


def soft_outline(refiner: Refiner, squares: Squares, row: int, box: Box) -> tuple[np.ndarray, float]:
    """float32 (size, size) of the `squares`: the proposals' mean, by their quality and fit to the box."""
    window = Window.around(box)
    picture, inner = squares.picture(row, window), (np.array(box) - 2 * window[:2]) / window.side
    top, left, bottom, right = (len(picture) * inner).tolist()
    outlines, quality = proposals_of(refiner, picture, [Prompt((top, left, bottom, right))])
    scores = quality * [_overlap(box_of(one), inner) if one.any() else 0 for one in outlines > 0.5]
    weights = weights_of(scores)
    centres, (starts, ends) = (np.arange(outlines.shape[1]) + 0.5) / outlines.shape[1], inner.reshape(2, 2, 1)
    near = np.abs(centres - (starts + ends) / 2) <= (0.5 + _SLACK) * (ends - starts) + 0.5 / len(centres)
    soft = without_specks(np.tensordot(weights, outlines, 1) * np.outer(*near), _CUT)
    return window.paste(soft, squares.size), float(weights @ scores)


def weights_of(scores: np.ndarray) -> np.ndarray:
    """float32 that sum to 1. A mean of the best few proposals is better than the best one."""
    weights = np.exp(scores / max(scores.max(), 1e-6) / _SOFTNESS)
    return (weights / weights.sum()).astype(np.float32)


def _upright(squares: Squares, box: np.ndarray) -> Box:
    rows, columns = (np.flatnonzero(squares.view.upright(box).any(axis=axis)) for axis in (1, 0))
    corners = np.array([[rows[0], columns[0]], [rows[-1] + 1, columns[-1] + 1]])
    top, left, bottom, right = squares.view.in_square(corners).ravel().tolist()
    return top, left, bottom, right


def _overlap(first: Box, second: np.ndarray) -> float:
    """The Dice of two boxes."""
    starts, ends = np.array([first, second]).reshape(2, 2, 2).transpose(1, 0, 2)
    common = (ends.min(axis=0) - starts.max(axis=0)).clip(0).prod()
    return float(2 * common / (ends - starts).prod(axis=1).sum())
