"""An image as `viewer.js` takes it, for the explorer and for the review page.

Places are in pixels of the upright slice, from its top left corner, with x to the right and y down.
"""

import base64
import io
from typing import Any

import numpy as np
from PIL import Image as Pictures

from lesionprobe.anatomy.slices import Limits
from lesionprobe.imaging.images import COLOUR, Image
from lesionprobe.imaging.pictures import shown_slice
from lesionprobe.imaging.view import View
from lesionprobe.ingest.volumes.volume_frame import VolumeFrame

_SIDES = ("AP", "RL", "RL")  # The patient's directions at the left and right of each standard plane.
_BYTE, _DEEPEST = 255, 4095  # the highest level of a picture


def series_layout(image: Image, limits: Limits) -> dict[str, Any]:
    """Its sizes and `sides`, and as `limits` the values that the study shows as black and as white."""
    view = View.of(image.grid)
    (height, width), (down, right) = view.shape, view.spacing
    return {
        "count": image.grid.shape[0],
        "width": width,
        "height": height,
        "aspect": width * right / (height * down),
        "sides": _SIDES[int(np.abs(image.grid.normal).argmax())] if _is_oriented(image) else "",
        "limits": list(map(float, limits))[:: -1 if image.inverted else 1],
    }


def slice_picture(
    image: Image,
    index: int,
    limits: Limits,
    *,
    size: int | None = None,
    lossy: bool = False,
    deep: bool = True,
) -> dict[str, Any]:
    """A slice's whole range of values, so that the viewer can choose any window.

    The `url` holds levels from 0 to `top`, whose brightness under the `limits` is the `span`. Above 255,
    red and green are a level's two bytes.

    Args:
        size: the most pixels along a side.
        lossy: whether values that fit into a byte may go into a JPEG.
        deep: whether others keep their range. If not, they are `clipped` to the `limits` and a byte.
    """
    coloured = image.channels == COLOUR
    values = image.read_channels(index) if coloured else image.read(index)
    low, high = float(values.min()), float(values.max())
    whole = not (values % 1).any()
    clipped = not deep and not (whole and high - low <= _BYTE)
    if clipped:
        (low, high), top = limits, _BYTE
    elif whole and high - low <= (_BYTE if coloured else _DEEPEST):
        top = max(round(high - low), _BYTE)
        high = low + top
    else:
        top, high = _BYTE if coloured else _DEEPEST, high if high > low else low + 1
    levels = top * View.of(image.grid).upright(shown_slice(image, index, (low, high)))
    picture = Pictures.fromarray(np.rint(levels).astype(np.uint8 if top == _BYTE else np.float32))
    if size:
        picture.thumbnail((size, size), Pictures.Resampling.BILINEAR)
    if top > _BYTE:
        upper, lower = np.divmod(np.rint(np.asarray(picture)).astype(int), 256)
        picture = Pictures.fromarray(np.dstack([upper, lower, 0 * lower]).astype(np.uint8))
    kind, data = "jpeg" if lossy and top == _BYTE else "png", io.BytesIO()
    picture.save(data, kind, quality=90, compress_level=6 if lossy else 1)
    span = (np.array([low, high]) - limits[0]) / (limits[1] - limits[0])
    return {
        "url": f"data:image/{kind};base64,{base64.b64encode(data.getvalue()).decode()}",
        "top": top,
        "span": (1 - span[::-1] if image.inverted else span).tolist(),
        "clipped": clipped,
    }


def edge_path(mask: np.ndarray) -> str:
    """The exact edge of a bool (rows, columns) mask, as an SVG path.

    Example:
        >>> edge_path(np.array([[False, True, True]]))
        'M1 0h2M1 1h2M1 0v1M3 0v1'
    """
    parts = []
    for values, step in ((mask, "M{1} {0}h{2}"), (mask.T, "M{0} {1}v{2}")):
        edges = np.diff(values, axis=0, prepend=False, append=False)
        ends = np.argwhere(np.diff(edges, axis=1, prepend=False, append=False)).tolist()
        parts += [
            step.format(*start, stop[1] - start[1]) for start, stop in zip(ends[::2], ends[1::2], strict=True)
        ]
    return "".join(parts)


def _is_oriented(image: Image) -> bool:
    source = image.source
    if "frame" in source:
        return not source.get("picture") and not VolumeFrame.from_json(source["frame"]).unoriented
    return "frames" in source and source.get("placed", True)
