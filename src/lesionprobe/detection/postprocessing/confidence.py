"""How far an outline can be trusted, from the head's map and the refiner's quality. It needs no mask."""

import numpy as np
from scipy import ndimage

from lesionprobe.detection.postprocessing.outlines import Thresholds

_RIM = 12  # cells of a map. Nearer values belong to the outlined lesion, and farther ones are rivals.
_UNTAUGHT = 0.2  # the most confidence in an empty outline, of a head that has been shown no healthy image


def confidence_in(
    inside: np.ndarray, maps: np.ndarray, thresholds: Thresholds, quality: float, knows_healthy: bool
) -> float:
    """From 0 to 1, for the bool outline `inside`, which is shaped as the head's `maps` (slices, side, side).

    It is high if the head is sure of the outline, would have drawn much the same, and sees nothing else. In
    a volume, where the head draws the edge itself, it is the soft Dice of the outline and the maps.

    >>> maps = np.zeros((1, 64, 64))
    >>> maps[0, :9, :9] = 0.9
    >>> alone = confidence_in(maps > 0.5, maps, Thresholds(), 1, False)
    >>> maps[0, 50:, 50:] = 0.45
    >>> round(alone, 2), confidence_in(maps > 0.5, maps, Thresholds(), 1, False) < alone
    (0.95, True)
    """
    peak = float(maps.max())
    if not inside.any():
        return max(1 - peak / max(thresholds.passing, 1e-6), 0) * (1 if knows_healthy else _UNTAUGHT)
    if len(maps) > 1:
        return float(np.sqrt(quality) * 2 * maps[inside].sum() / (np.count_nonzero(inside) + maps.sum()))
    above = maps > thresholds.level(maps)
    agreement = 2 * np.count_nonzero(above & inside) / (np.count_nonzero(above) + np.count_nonzero(inside))
    rival = maps[~ndimage.maximum_filter(inside, 2 * _RIM + 1, axes=(1, 2))].max(initial=0)
    return float(np.sqrt(quality * np.sqrt(agreement) * maps[inside].mean() * (1 - rival / peak / 2)))
