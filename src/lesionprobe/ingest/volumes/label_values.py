"""What the numbers in a mask volume mean: labels, shares, one channel for each class, or Slicer's layers."""

from dataclasses import dataclass, field

import numpy as np

from lesionprobe.base.errors import InputError
from lesionprobe.ingest.volumes.stored_volume import StoredVolume

_MOST_LABELS = 1000
_FEW = 16  # More values than this may be shades and not labels.
_OVERSHOOT = 0.3  # Of a mask of 0 and 1 that was resampled with splines.


@dataclass(frozen=True)
class Layer:
    """Whole labels in the file's shape, 0 for background. `names` has those that the file gives, by label."""

    labels: np.ndarray
    names: dict[int, str] = field(default_factory=dict)


def read_layers(
    file: StoredVolume, threshold: float, notes: list[str], image_channel: tuple[int, int] = (0, 1)
) -> list[Layer]:
    """Segments of different layers may overlap. What is done beyond plain reading is added to `notes`.

    Args:
        threshold: the share from which a voxel is inside.
        image_channel: the channel that was read of the image, and how many it has.
    """
    values = _numbers(file, notes)
    if file.segments:
        return _slicer_layers(file, [_labels(layer, threshold, notes) for layer in values])
    if len(values) == 1:
        return [Layer(_labels(values[0], threshold, notes))]
    return _channel_layers(values, threshold, notes, *image_channel)


def _numbers(file: StoredVolume, notes: list[str]) -> np.ndarray:
    """(channels, *shape), finite, and whole if they were so before the file was scaled."""
    stored = file.read(slice(None))
    values = file.scaled(stored)
    if values.dtype.kind != "f":
        return values
    missing = np.isnan(values)
    if missing.all() or np.isinf(values).any():
        raise InputError("it holds only NaN" if missing.all() else "it holds infinite values")
    if missing.any():
        notes.append(f"its {missing.sum()} voxels of NaN are read as background")
        values[missing] = 0
    found = np.unique(np.append(values[values != 0], values.min()))
    whole, quantised = np.rint(found), stored.dtype.kind != "f"
    error = np.abs(found - whole).max()
    allowed = max(1e-3, min(0.51 * abs(file.slope), 0.05) if quantised else 0)
    is_whole = error <= allowed and (whole.any() or not error)
    # A header copied from the image brings the image's scaling, which was never meant for the labels.
    senseless = whole[0] < 0 or (not is_whole and whole[-1] > 1)
    if quantised and senseless and stored.min() == 0 and stored.max() <= _FEW:
        notes.append(f"its scaling (slope {file.slope:g}, intercept {file.intercept:g}) is ignored")
        return stored
    if is_whole and error:
        notes.append(f"its values lie up to {error:.2g} from whole labels, and are rounded")
        return np.rint(values)
    return values


def _labels(values: np.ndarray, threshold: float, notes: list[str]) -> np.ndarray:
    found = np.unique(values[values != 0])
    if not len(found):
        return values
    low, high = found[0], found[-1]
    if low > 0 and len(found) > 2 and high in (100, 255) and _is_soft(values, high):
        notes.append(f"it has {len(found)} shades, read at {threshold} of the brightest")
        return values >= threshold * high
    if (found % 1).any():
        if len(found) == 1 and high > 0 and not values.all():
            notes.append(f"it holds only 0 and {high:g}, which is read as the label 1")
            return values != 0
        slack = _OVERSHOOT if len(found) > _FEW else 1e-3
        if not threshold <= high <= 1 + slack or low < -slack:
            raise InputError(
                f"its values ({low:g} to {high:g}) are neither whole labels, nor shares from "
                "0 to 1 that reach cohort.fractional_threshold"
            )
        notes.append(f"read at {threshold} and above")
        return values >= threshold
    shades = low > 0 and len(found) > _FEW and _is_shaded(values, high)
    if shades or len(found) > _MOST_LABELS or low < 0:
        raise InputError(f"it has {len(found)} values from {low:g} up. Is it an image, and not a mask?")
    return values


def _is_soft(values: np.ndarray, high: float) -> bool:
    """A smoothed edge slopes up to a plateau. A label lies level, and an image has no plateau."""
    if (values == 0).mean() < 0.5:
        return False
    values = np.pad(values, 1)
    between, sloping = (values != 0) & (values != high), np.zeros(values.shape, bool)
    for axis in range(3):
        turned = np.moveaxis(values, axis, 0)
        rises, falls = turned[1:] > turned[:-1], turned[1:] < turned[:-1]
        np.moveaxis(sloping, axis, 0)[1:-1] |= (rises[1:] & rises[:-1]) | (falls[1:] & falls[:-1])
    plateau = np.count_nonzero(values == high) > 0.05 * np.count_nonzero(between)
    return bool(plateau and sloping[between].mean() > 0.5)


def _is_shaded(values: np.ndarray, high: float) -> bool:
    """Voxels that touch mostly share a label, and mostly differ in shade."""
    between, touching, differing = (values != 0) & (values != high), 0, 0
    for axis in range(3):
        some, turned = np.moveaxis(between, axis, 0), np.moveaxis(values, axis, 0)
        pairs = some[1:] & some[:-1]
        touching += int(pairs.sum())
        differing += int((pairs & (turned[1:] != turned[:-1])).sum())
    return differing > max(touching / 2, 2 * _FEW)


def _slicer_layers(file: StoredVolume, layers: list[np.ndarray]) -> list[Layer]:
    names: list[dict[int, str]] = [{} for _ in layers]
    for name, layer, value in file.segments:
        if layer >= len(layers):
            raise InputError(f"its segment {name!r} is in layer {layer}, but it has {len(layers)} layers")
        if value is None:
            layers[layer], value = layers[layer] != 0, 1
        if value in names[layer] or not value:
            raise InputError(f"its segment {name!r} has the value of another segment, or of the background")
        names[layer][value] = name
    return [Layer(*parts) for parts in zip(layers, names, strict=True)]


def _channel_layers(
    values: np.ndarray, threshold: float, notes: list[str], channel: int, channels: int
) -> list[Layer]:
    count, high = len(values), values.max()
    if values.min() >= 0 and high > 1 and ((values == 0) | (values == high)).all():
        values, high = values != 0, 1
    classes = values.min() >= 0 and high <= 1
    inside = values >= threshold if classes else values != 0
    overlaps = inside.sum(axis=0, dtype=np.uint16) > 1
    corners = inside[:, [0, -1]][:, :, [0, -1]][..., [0, -1]].mean(axis=(1, 2, 3))
    first = int(corners.argmax())
    has_background = classes and corners[first] > 0.5 and not (inside[first] & overlaps).any()
    if count == channels and not has_background:
        if classes and not overlaps.any() and inside.any(axis=(1, 2, 3)).sum() > 1:
            raise InputError(
                f"its {count} channels may be classes, or belong to the image's {count} channels. "
                "Save it as one volume of labels"
            )
        if values.any() and not values[channel].any():
            raise InputError(f"it is drawn on other channels than {channel}, which cohort.channel names")
        notes.append(f"its channel {channel} of {count} is read, as of the image")
        return [Layer(_labels(values[channel], threshold, notes))]
    if not classes or (not has_background and inside.any(axis=0).all()):
        raise InputError(
            f"it holds several volumes ({count}), which are neither one for each class nor one for each "
            "channel of the image. Save one to a file"
        )
    kept = [one for number, one in enumerate(inside) if not (has_background and number == first)]
    if values.dtype.kind == "f" and (values % 1).any():
        if not any(one.any() for one in kept):
            raise InputError("no class in its channels reaches cohort.fractional_threshold")
        notes.append(f"read at {threshold} and above")
    if (inside == inside[0]).all():
        notes.append(f"its {count} channels are the same, and are read as one")
        return [Layer(inside[0])]
    notes.append(
        f"its channel {first} is background, and the others are the labels from 1"
        if has_background
        else f"its {count} channels are read as the labels from 1"
    )
    return [Layer(one * np.min_scalar_type(count).type(label)) for label, one in enumerate(kept, 1)]
