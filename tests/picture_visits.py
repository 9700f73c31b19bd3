"""Visits that are single pictures: a textured body with a round lesion, moved and noisy each time."""

import numpy as np
from PIL import Image
from scipy import ndimage

SIDE = 128


def visit(person, radius, degrees=0, shift=(0, 0), zoom=1, seed=0):
    """uint8 and bool (rows, columns). Unmoved, the lesion lies 12 pixels above the middle."""
    texture = ndimage.gaussian_filter(np.random.default_rng(person).normal(size=(200, 200)), 2)
    sine, cosine = np.sin(np.radians(degrees)), np.cos(np.radians(degrees))
    at = (
        (np.moveaxis(np.indices((SIDE, SIDE)), 0, 2) - (SIDE - 1) / 2 - shift)
        @ [[cosine, -sine], [sine, cosine]]
        / zoom
    )
    values = 120 + 25 * ndimage.map_coordinates(texture / texture.std(), np.moveaxis(at + 100, 2, 0), order=1)
    lesion = np.hypot(at[..., 0] + 12, at[..., 1]) < radius
    values = np.where(lesion, 240, values) * (np.hypot(at[..., 0] / 50, at[..., 1] / 44) < 1)
    return (values + np.random.default_rng([person, seed]).normal(3, 1, values.shape)).clip(0, 255).astype(
        np.uint8
    ), lesion


def write_visit(folder, name, *how, **more):
    for values, ending in zip(visit(*how, **more), (".png", "_mask.png"), strict=True):
        Image.fromarray(values).save(folder / f"{name}{ending}")
    return f"{name}.png,{name}_mask.png"
