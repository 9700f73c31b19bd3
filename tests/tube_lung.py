"""A made-up lung in which a ball and a tube look alike in any one slice."""

import numpy as np

from lesionprobe.anatomy.chest.chest_scan import ChestScan

SIDE_MM, BALL = 200, (40, 80, 120)


def places(size, slices=32):
    return np.ix_(2.0 * np.arange(slices), *[(np.arange(size) + 0.5) * SIDE_MM / size] * 2)


def lung(seed=0, ball_mm=0):
    """A round lung with tubes through its slices, which each slice shows as dots, and perhaps a ball."""
    rng, (z, y, x) = np.random.default_rng(seed), places(512)
    hu = np.where(np.hypot(y - 100, x - 100) < 50, -850, 40) + np.zeros(z.shape, np.int16)
    for row, column, radius in rng.uniform((62, 62, 1.5), (138, 105, 4), (12, 3)):
        hu[:, np.hypot(y - row, x - column)[0] < radius] = 20
    hu[(z - BALL[0]) ** 2 + (y - BALL[1]) ** 2 + (x - BALL[2]) ** 2 < (ball_mm / 2) ** 2] = 20
    _, y, x = places(128)
    organ = (np.hypot(y - 100, x - 100) < 50).repeat(len(hu), 0)
    return ChestScan(hu.astype(np.int16), z.ravel(), SIDE_MM, 2.0, organ)


def top_of(maps):
    return [
        axis.ravel()[at]
        for axis, at in zip(places(256), np.unravel_index(maps.argmax(), maps.shape), strict=True)
    ]
