"""Lay the shapes of an annotation file on a picture, or on each picture of a stack."""

import base64
import io
import re
import warnings
from pathlib import Path

import numpy as np
from PIL import Image as Pictures
from scipy import ndimage

from lesionprobe.base.errors import InputError
from lesionprobe.imaging.images import Image
from lesionprobe.imaging.masks import IGNORED, ORGAN_MASK, MaskSettings, Outline
from lesionprobe.ingest.annotations.documents import as_format
from lesionprobe.ingest.annotations.drawings import Drawing, Drawings, Shape, read_drawings
from lesionprobe.ingest.dicom.contours import fill_contours
from lesionprobe.ingest.label_outlines import check_names
from lesionprobe.ingest.manifests import MaskFile
from lesionprobe.ingest.pictures.picture_mask import check_upright
from lesionprobe.ingest.pictures.picture_pages import turned

_MOST_SHAPES = 5000
_LONGEST_PATH = 1e7  # pixels
_ERASER, _IGNORE = "_background_", "__ignore__"  # LabelMe's


def read_drawn_mask(
    folder: Path, entry: MaskFile, image: Image, settings: MaskSettings
) -> tuple[list[Outline], str]:
    """A segment for each label's outlines, and others for its boxes. A pixel counts by its centre."""
    count, pictures = image.grid.shape[0], image.source["files"]
    if count > 1 and not (image.source.get("picture") and len(pictures) == count):
        raise InputError("it is drawn on one picture, and does not say which slice of the volume that is")
    if not image.source.get("picture"):
        check_upright(image)
    outlines: dict[tuple[str, int], Outline] = {}
    missing, typed = 0, False
    for index, file in enumerate(entry.get("slices") or [entry["file"]] * count):
        if not file:
            missing += 1
            continue
        drawings, picture = read_drawings(folder / file[0]), Path(image.source["folder"], pictures[index])
        # A file of one picture is paired by its own name, since pictures are often renamed.
        paired = drawings.tool != "COCO" and (count == 1 or "slices" in entry)
        if not (drawing := drawings.every[0] if paired else drawings.naming(picture)):
            missing += 1
            continue
        typed |= drawings.tool != "COCO"
        turn = image.source.get("turns", [1] * count)[index]
        for key, pixels in _painted(drawings, drawing, image.grid.shape[1:], turn, settings).items():
            label = ORGAN_MASK if entry.get("role") == "organ" else key[0]
            new = Outline(entry["file"][0], len(outlines) + 1, label, is_box=key[1] > 0)
            outlines.setdefault((label, key[1]), new).add(index, pixels)
    if missing == count:
        raise InputError(f"it lists no image {Path(pictures[0]).name}")
    if typed:
        check_names(list(outlines.values()), settings)
    notes = [f"{missing} of {count} slices have no annotation, and are taken as empty"] * bool(missing)
    notes += ["it has boxes, which only bound their objects"] * any(layer for _, layer in outlines)
    return list(outlines.values()), "; ".join(notes)


def _painted(
    drawings: Drawings, drawing: Drawing, size: tuple[int, ...], turn: int, settings: MaskSettings
) -> dict[tuple[str, int], np.ndarray]:
    """bool (rows, columns) of the displayed picture, by label and layer.

    Layer 0 has the outlines, and the others the boxes, so that two boxes which touch stay two.
    """
    if len(drawing.shapes) > _MOST_SHAPES:
        raise InputError(f"it has more than {_MOST_SHAPES} shapes on one picture")
    turn = _turn(drawings, drawing, size, turn)
    rows, columns = size[::-1] if turn > 4 else size
    if all(drawing.size) and drawing.size != (rows, columns):
        raise InputError(f"it was drawn on a size of {drawing.size[::-1]}, not the image's, {size[::-1]}")
    layers: dict[tuple[str, int], np.ndarray] = {}
    for shape in drawing.shapes:
        label = IGNORED if shape.label == _IGNORE else shape.label
        if shape.kind == "mark" and "lesion" not in settings.roles(label):
            continue
        with as_format(drawings.tool):
            pixels = turned(_pixels(shape, rows, columns), turn)
        if not pixels.any():
            raise InputError(
                f"its shape {label!r} is a point or a line, or lies outside the picture. Outline it, or name "
                "only the lesions in cohort.lesion_segments"
            )
        if label == _ERASER:
            layers = {key: layer & ~pixels for key, layer in layers.items()}
        else:
            key = label, int(shape.kind == "box")
            while key[1] and key in layers and (layers[key] & ndimage.binary_dilation(pixels)).any():
                key = label, key[1] + 1
            layers[key] = layers[key] | pixels if key in layers else pixels
    return layers


def _turn(drawings: Drawings, drawing: Drawing, size: tuple[int, ...], turn: int) -> int:
    """What the shapes need, if their picture has that EXIF tag. LabelMe obeys it, and other tools may."""
    if turn > 4 and size[0] != size[1] and all(drawing.size):
        return 1 if drawing.size == size else turn
    if turn != 1 and drawings.tool != "LabelMe" and drawing.shapes:
        raise InputError(
            f"its image has the EXIF orientation {turn}, which it may or may not follow. Save the image as "
            "it was annotated, without that tag"
        )
    return 1


def _pixels(shape: Shape, rows: int, columns: int) -> np.ndarray:
    pixels = np.zeros((rows, columns), bool)
    parts = [np.array(part)[:, ::-1] - 0.5 for part in shape.parts]  # with whole numbers at pixel centres
    if shape.kind == "runs":
        return _of_runs(shape.data, rows, columns)
    if shape.kind == "circle":
        (centre, edge), (down, right) = parts[0], np.ogrid[:rows, :columns]
        return np.hypot(down - centre[0], right - centre[1]) <= np.hypot(*(edge - centre))
    if shape.kind == "bitmap":
        left, top = map(int, shape.parts[0][0])
        canvas = Pictures.new("L", (columns, rows))
        try:
            with Pictures.open(io.BytesIO(base64.b64decode(shape.data)), formats=["PNG"]) as bitmap:
                canvas.paste(bitmap.convert("L"), (left, top))
        except (OSError, SyntaxError, Pictures.DecompressionBombError) as error:
            raise ValueError("a shape's mask is no PNG") from error
        return np.asarray(canvas) > 0
    for part in parts if shape.kind != "mark" else ():
        if np.abs(np.diff(part, axis=0)).sum() > _LONGEST_PATH:
            raise InputError("one of its polygons is too long to be an outline")
        if len(part) > 2:
            pixels |= fill_contours([part], (rows, columns)).pixels
    return pixels


def _of_runs(encoded: dict, rows: int, columns: int) -> np.ndarray:
    from pycocotools import mask as coco

    if list(encoded["size"]) != [rows, columns]:
        raise InputError(f"a bitmap has the size {encoded['size'][::-1]}, not the image's, {[columns, rows]}")
    counts = encoded["counts"]
    if isinstance(counts, list):
        if sum(counts) != rows * columns or min(counts) < 0:
            raise ValueError("the runs of a bitmap do not fill the picture")
        return np.repeat(np.arange(len(counts)) % 2 == 1, counts).reshape(columns, rows).T
    # pycocotools trusts its text: it reads past one that ends in a number, and leaves what it lacks unset.
    if not re.fullmatch(r"([P-o]{0,5}[0-O])+", counts):
        raise ValueError("the runs of a bitmap cannot be read")
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        pixels = coco.decode({"size": [rows, columns], "counts": counts.encode()})
    if coco.encode(pixels)["counts"].decode() != counts:
        raise ValueError("the runs of a bitmap do not fill the picture")
    return pixels > 0
