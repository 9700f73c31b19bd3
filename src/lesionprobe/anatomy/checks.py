"""Call an anatomy's methods, and say what is wrong with an answer. The anatomy may be a user's."""

import re
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from lesionprobe.anatomy.protocol import SHARED_CONTROLS, Anatomy, WithMasses
from lesionprobe.anatomy.scans import Scan
from lesionprobe.anatomy.slices import Limits, Series, Slice
from lesionprobe.base.errors import InputError
from lesionprobe.base.plugins import blamed_on

# Names that the tables and stores already give another meaning.
_TAKEN = {
    *("all", "organ", "tokens", "labels", "surrounded"),
    *("random", "pixel_knn", "knn", "residual", "attention", "implant", "default"),
    *("hessian", "pixels", "untrained"),
    *("inside", "position", "supervised", *SHARED_CONTROLS),
}


def limits_of(anatomy: Anatomy, image: Series, usual: Limits) -> Limits:
    step = f"{type(anatomy).__name__}.limits"
    with blamed_on(step):
        found = anatomy.limits(image, usual)
        if np.shape(found) != (2,) or not (np.isfinite(found).all() and found[0] < found[1]):
            raise InputError(f"{step} must return two finite numbers, the lower first, not {found!r}.")
    return found[0], found[1]


def regions_of(anatomy: Anatomy, slice: Slice) -> dict[str, np.ndarray]:
    step = f"{type(anatomy).__name__}.regions"
    with blamed_on(step):
        regions = _maps(anatomy.regions(slice), step, _TAKEN)
    for name, mask in regions.items():
        if mask.dtype != bool:
            raise InputError(f"{step}: {name!r} must be boolean, not {mask.dtype}.")
    return regions


def controls_of(anatomy: Anatomy, slice: Slice, regions: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    step = f"{type(anatomy).__name__}.controls"
    with blamed_on(step):
        return _maps(anatomy.controls(slice, regions), step, {*_TAKEN, *regions})


def refusal_of(anatomy: Anatomy, image: Series) -> str | None:
    with blamed_on(f"{type(anatomy).__name__}.refusal"):
        return anatomy.refusal(image)


def scan_of(anatomy: Anatomy, image: Series, limits: Limits, indices: Sequence[int] | None = None) -> Scan:
    with blamed_on(f"{type(anatomy).__name__}.scan"):
        return anatomy.scan(image, limits, indices)


def implant_in(anatomy: Anatomy, scan: Scan, rng: np.random.Generator) -> tuple[Scan, np.ndarray]:
    step = f"{type(anatomy).__name__}.implant"
    with blamed_on(step):
        implanted, voxels = anatomy.implant(scan, rng)
        if voxels.dtype != bool or not voxels.shape == implanted.values.shape == scan.values.shape:
            raise InputError(f"{step} must return a scan and boolean voxels, of shape {scan.values.shape}.")
    return implanted, voxels


def masses_in(
    anatomy: WithMasses, values: np.ndarray, organ: np.ndarray, voxel_mm: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    step = f"{type(anatomy).__name__}.implant_masses"
    with blamed_on(step):
        implanted, shares = anatomy.implant_masses(values, organ, voxel_mm, rng)
        if not implanted.shape == shares.shape == values.shape:
            raise InputError(f"{step} must return values and shares, both of shape {values.shape}.")
    return implanted, shares


def checked_lesion(
    lesion: Callable[..., tuple[np.ndarray, np.ndarray]], picture: np.ndarray, *where: object
) -> tuple[np.ndarray, np.ndarray]:
    """The answer of a `Generic.lesion`, clipped to the range of a picture."""
    step = lesion.__qualname__
    with blamed_on(step):
        found = lesion(picture, *where)
    if not isinstance(found, tuple) or [np.shape(one) for one in found] != [picture.shape] * 2:
        raise InputError(f"{step} must return a picture and a mask, both of shape {picture.shape}.")
    new, mask = map(np.asarray, found)
    if mask.dtype != bool:
        raise InputError(f"{step}: the mask, which comes second, must be boolean, not {mask.dtype}.")
    if not np.isfinite(new).all():
        raise InputError(f"{step}: the picture holds values that are not finite.")
    return new.clip(0, 1), mask


def _maps(found: object, step: str, taken: set[str]) -> dict[str, np.ndarray]:
    if not isinstance(found, Mapping):
        raise InputError(f"{step} must return a dict from names to arrays, not {type(found).__name__}.")
    maps = {name: np.asarray(values) for name, values in found.items()}
    for name, values in maps.items():
        if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z]\w*", name):
            raise InputError(f"{step}: the name {name!r} must be a word of letters, digits and underscores.")
        if name in taken:
            raise InputError(f"{step}: the name {name!r} is taken. Choose another.")
        if values.ndim != 2 or values.shape[0] != values.shape[1] or not values.size:
            raise InputError(f"{step}: {name!r} must be a square like `slice.picture`, not {values.shape}.")
        if not np.isfinite(values).all():
            raise InputError(f"{step}: {name!r} holds values that are not finite.")
    return maps
