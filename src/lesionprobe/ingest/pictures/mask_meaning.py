"""What the pixels of a mask mean: which are background, and whether the rest are classes or shades.

Each choice is made once for all slices, since the few pixels at a lesion's tip say too little.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from lesionprobe.base.errors import InputError
from lesionprobe.imaging.masks import MaskSettings
from lesionprobe.ingest.pictures import mask_shapes
from lesionprobe.ingest.pictures.picture_pages import Page

_MOST_LABELS = 1000
_DIMMEST = 64  # A lower value is too dark to have been meant for the eye, so it is a class number.
_JPEG_BLACK = 8  # Rounding can lift a black picture this far.
_VIRIDIS_ZERO = 0x440154  # What matplotlib saves for an empty mask.
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_AN_IMAGE = "It looks like an image, or an overlay on one, and not like a mask"


@dataclass(frozen=True)
class Segments:
    """`values` (slices, rows, columns) is 0 for the background, and otherwise a key of `labels`."""

    values: np.ndarray
    labels: dict[int, str]
    notes: list[str]


def interpret(
    pages: list[Page], image: Callable[[int], np.ndarray], settings: MaskSettings, organ: bool
) -> Segments:
    """The segments of pages of one size. Raises InputError where they could mean two things.

    Args:
        image: gives the (rows, columns) image under the page of that number.
    """
    return _Reading(pages, settings, organ).segments(image)


class _Reading:
    def __init__(self, pages: list[Page], settings: MaskSettings, organ: bool) -> None:
        self.pages, self.settings, self.organ = pages, settings, organ
        self.named = {label.casefold() for label in (*settings.lesion_segments, *settings.organ_segments)}
        self.notes: list[str] = []

    def segments(self, image: Callable[[int], np.ndarray]) -> Segments:
        colours = np.stack(np.broadcast_arrays(*map(self._visible, self.pages)))
        if not np.isfinite(colours).all() or colours.min() < 0:
            raise InputError(f"it has values that are negative or not finite. {_AN_IMAGE}")
        if colours.shape[3] == 3 and colours.max() < _DIMMEST and colours.any(axis=(0, 1, 2)).sum() == 1:
            colours = colours.max(axis=3, keepdims=True)  # Class numbers in one channel.
        if colours.shape[3] == 3 and colours.max() > 255:
            colours = (colours >> 8).astype(np.uint8)
        coloured = colours.shape[3] == 3
        codes = _codes(colours)
        found = _distinct(codes)
        lossy = any(page.lossy for page in self.pages)
        if len(found) > 2:
            _check_no_overlay(colours, found, image)
        if lossy and len(found) == 1 and colours.max() <= _JPEG_BLACK:
            return Segments(np.zeros(codes.shape, bool), {}, ["it is an empty JPEG"])
        if lossy and 0 < colours.max() < _DIMMEST // 2:
            raise InputError(
                f"it is a JPEG whose values reach only {colours.max()}, and JPEG keeps no class numbers. "
                "Save it as PNG"
            )
        if len(found) > 2 or (lossy and len(found) > 1):
            shades = _from_background(colours, codes) if coloured else codes
            fractions = found.dtype.kind == "f" and (found % 1).any()
            # A class that is one pixel thin looks like an edge, unless the config names it.
            thin = len(found) == 3 and any(f"{value:g}" in self.named - {"1"} for value in found)
            if lossy or fractions or (shades.max() >= _DIMMEST and not thin and mask_shapes.is_soft(shades)):
                shades = _one_hue(colours, codes, lossy) if coloured else codes
                inside = self._threshold(shades, coloured, lossy)
                label = white if (white := f"{colours.max():g}") in self.named else "1"
                return self._checked(inside, {1: label} if inside.any() else {}, label != "1")
            if len(found) > _MOST_LABELS or (len(found) > 8 and mask_shapes.is_speckled(codes)):
                raise InputError(f"it has {len(found)} values, which form no regions. {_AN_IMAGE}")
        return self._classes(codes, found.tolist(), coloured)

    def _visible(self, page: Page) -> np.ndarray:
        """(rows, columns, 1 or 3), with 0 for what is transparent."""
        # A tool that saves 0 as white has still stored the background as 0.
        colours = page.white - page.colours if page.white else page.colours
        if page.alpha is None:
            if page.indices is not None and len(_distinct(page.indices)) > len(_distinct(_codes(colours))):
                return page.indices[..., None]  # The palette does not tell the classes apart.
            return colours
        seen = page.alpha > 0
        if not seen.any():  # With a drawing under it, the fourth channel is only padding.
            return colours * (colours != colours[0, 0]).any()
        shown, opacity = colours[seen], page.alpha[seen]
        # A few stray pixels of another opacity are no soft edge.
        plain, even = (shown == shown[0]).all(), (opacity != opacity.max()).mean() < 0.001
        if not (even and shown.any() and not colours[~seen].any()):
            self.notes.append("its transparency is read as part of the mask")
        if plain and not (even and shown.any()):
            return page.alpha[..., None]
        if even:
            return colours * seen[..., None]
        return np.rint(colours * (page.alpha / opacity.max())[..., None]).astype(colours.dtype)

    def _threshold(self, shades: np.ndarray, coloured: bool, lossy: bool) -> np.ndarray:
        share, top = self.settings.fractional_threshold, float(shades.max())
        count = len(_distinct(shades))
        if top <= 1:
            if top < share:
                raise InputError(f"its shares reach only {top:g}, which is below cohort.fractional_threshold")
            top, level = 1.0, f"{share} and above"
        else:
            level = f"{share} of the brightest"
        if not coloured and self._is_background(shades >= top / 2, f"{top:g}"):
            shades = top - shades
            self.notes.append("it is inverted: the bright part is read as background")
        if lossy and top < 250:  # Only at white is the overshoot of an edge clipped.
            top = mask_shapes.level(shades)
        if mask_shapes.has_plateau(shades, top):
            raise InputError(
                "it has regions of several shades that run into each other, as in an image, or in classes "
                "after JPEG or smoothing. Save it as a PNG of class numbers"
            )
        if mask_shapes.has_texture(shades, top):
            raise InputError(f"it has {count} shades, and not only along an edge. {_AN_IMAGE}")
        self.notes.append(f"it has {count - 1} shades, read at {level}")
        return (shades >= share * top) & (shades > 0)

    def _classes(self, codes: np.ndarray, found: list[float], coloured: bool) -> Segments:
        def text(value: float) -> str:
            return f"#{int(value):06x}" if coloured else f"{value:.10g}"

        numbers = self._palette(codes) if coloured or found[-1] >= _DIMMEST else {}
        first = next((value for value, number in numbers.items() if number == 0), None)
        background = self._background(codes, found, first, text)
        rest = [value for value in found if value != background]
        if background not in (0, None):
            self.notes.append(f"its background is taken to be {text(background)}, and not black")
        if background != first:
            numbers = {}  # A palette that does not begin with the background is in no order of the author's.
        names = [
            str(numbers[value]) if value in numbers and text(value) not in self.named else text(value)
            for value in rest
        ]
        numbered = all(name.isdecimal() and 0 < int(name) < _DIMMEST for name in names if name != "255")
        if len(names) == 1 and names[0] not in self.named and (names == ["255"] or not numbered):
            names = ["1"]
        if len(names) > 1 and not self.organ:
            if "255" in names and numbered and not self.settings.lesion_segments:
                raise InputError(
                    f"beside class numbers it has 255, which often marks pixels to ignore. Name the lesion's "
                    f"values in cohort.lesion_segments: it has {_listed(names)}"
                )
            self.notes.append(f"it has {len(names)} segments: {_listed(names)}")
        if len(rest) <= 1:
            values = codes == rest[0] if rest else np.zeros(codes.shape, bool)
        else:
            keys = np.cumsum([value != background for value in found]) * [v != background for v in found]
            values = keys.astype(np.uint16)[np.searchsorted(np.array(found, codes.dtype), codes)]
        return self._checked(values, dict(enumerate(names, 1)), any(text(v) in self.named for v in rest))

    def _palette(self, codes: np.ndarray) -> dict[float, int]:
        """The palette's index of each value, if all pages agree on it."""
        pairs = set()
        for page, own in zip(self.pages, codes, strict=True):
            if page.indices is not None:
                indices, places = np.unique(page.indices, return_index=True)
                pairs |= set(zip(own.ravel()[places].tolist(), indices.tolist(), strict=True))
        numbers = dict(pairs)
        return numbers if len(pairs) == len(numbers) == len(set(numbers.values())) else {}

    def _background(
        self, codes: np.ndarray, found: list[float], first: float | None, text: Callable[[float], str]
    ) -> float | None:
        """Black, unless another value surrounds the rest. `first` is the first colour of the palette."""
        usual = next((value for value in (0, _VIRIDIS_ZERO, first) if value in found), None)
        if len(found) == 1:
            if usual is None and not self.organ and text(found[0]) not in self.named:
                raise InputError(
                    f"all its pixels are {text(found[0])}, which may mean no lesion or nothing but lesion. "
                    "Save an empty mask as black, or name that value in cohort.lesion_segments"
                )
            return usual
        outer = mask_shapes.commonest_at_border(codes)
        if outer == usual or text(outer) in self.named:
            return usual
        if outer == first or self._is_background(codes == outer, text(outer)):
            return outer
        if usual is None and not self.settings.lesion_segments:
            raise InputError(
                "it has no black, and no value surrounds the others as a background would. Name the lesion's "
                f"values in cohort.lesion_segments: it has {_listed([text(value) for value in found])}"
            )
        return usual

    def _is_background(self, part: np.ndarray, value: str) -> bool:
        """Whether what would usually be the lesion is the background. Raises InputError if in doubt."""
        if value in self.named:
            return False
        border, corners = mask_shapes.border_share(part), mask_shapes.corner_share(part)
        if border >= 0.9 and corners > 0.9 and part.mean() > 0.5:
            return True
        if border > 0.5 and corners > 0.5 and not self.organ:
            raise InputError(
                f"the value {value} covers {part.mean():.0%} of it and {border:.0%} of its border, so it may "
                "be a large lesion or the background of an inverted mask. Save the background as black, or "
                "if that is the lesion name the value in cohort.lesion_segments"
            )
        return False

    def _checked(self, values: np.ndarray, labels: dict[int, str], named: bool = False) -> Segments:
        if labels and not self.organ and not named:
            inside = values.astype(bool, copy=False)
            if len(labels) == 1 and len(inside) > 1:
                for number, one in enumerate(inside, 1):
                    if mask_shapes.border_share(one[None]) >= 0.9:
                        raise InputError(
                            f"in its picture {number} of {len(inside)} the lesion would fill the border, so "
                            "that one seems inverted and the others not. Save every background as black"
                        )
            if mask_shapes.is_hollow(inside):
                raise InputError("it is a thin line around an empty area. Fill the outline")
        return Segments(values, labels, self.notes)


def _codes(colours: np.ndarray) -> np.ndarray:
    """One number for each pixel of (..., 1 or 3): its grey value, or 0xRRGGBB."""
    if colours.shape[-1] == 1:
        return colours[..., 0]
    red, green, blue = (colours[..., channel].astype(np.uint32) for channel in range(3))
    return red << 16 | green << 8 | blue


def _distinct(values: np.ndarray) -> np.ndarray:
    """As `np.unique`, but it sorts only where the value changes, which in a mask is seldom."""
    flat = values.ravel()
    return np.unique(np.append(flat[1:][flat[1:] != flat[:-1]], flat[0]))


def _listed(names: list[str]) -> str:
    return ", ".join(names[:8]) + " and more" * (len(names) > 8)


def _offsets(colours: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """int16 (..., 3) differences from the commonest colour at the border."""
    outer = int(mask_shapes.commonest_at_border(codes))
    return colours.astype(np.int16) - np.array([outer >> 16, outer >> 8 & 255, outer & 255], np.int16)


def _from_background(colours: np.ndarray, codes: np.ndarray) -> np.ndarray:
    return np.abs(_offsets(colours, codes)).max(axis=3)


def _one_hue(colours: np.ndarray, codes: np.ndarray, lossy: bool) -> np.ndarray:
    """The shades of a mask in one colour, 0 for its background."""
    offsets = _offsets(colours, codes)
    distance = np.abs(offsets).max(axis=3)
    strong = offsets[distance >= 0.4 * distance.max()].astype(np.float32)
    hue = np.median(strong, axis=0)
    cosines = strong @ hue / np.maximum(np.linalg.norm(strong, axis=1) * np.linalg.norm(hue), 1)
    if (cosines < 0.8).mean() > 0.05:
        raise InputError(
            "it has several colours that run into each other, as in an overlay, or in classes after JPEG or "
            "smoothing. Save it as a PNG of class numbers"
        )
    # A large lesion may be what lies along the border.
    black = colours[distance == distance.max()].max() < _DIMMEST
    if black and mask_shapes.border_share(distance < distance.max() / 2) < 0.9:
        raise InputError("both black and a colour lie along its border, so its background is in doubt")
    # JPEG keeps brightness for each pixel, and colour only for blocks of them.
    if lossy and abs(hue @ _LUMA) >= 16:
        return np.rint(np.maximum(offsets @ _LUMA * np.sign(hue @ _LUMA), 0))
    return distance


def _check_no_overlay(colours: np.ndarray, found: np.ndarray, image: Callable[[int], np.ndarray]) -> None:
    if colours.shape[3] == 3 and (greys := int((found % 0x010101 == 0).sum())) > _DIMMEST:
        raise InputError(f"it has colours and {greys} shades of grey. {_AN_IMAGE}")
    first = colours[..., 0]
    grey = (first == colours[..., -1]) & (first > 8) & (first < first.max())
    at = int(grey.sum(axis=(1, 2)).argmax())
    if grey[at].sum() >= 32 and (first[at] == image(at))[grey[at]].mean() > 0.5:
        raise InputError(f"it repeats the pixels of its image. {_AN_IMAGE}")
