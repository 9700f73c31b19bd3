"""`measurements.tsv`: each image's sizes and, where the detector has not seen its mask, its errors."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import ndimage
from scipy.spatial import KDTree

from lesionprobe.base.jobs import progress
from lesionprobe.detection.measurements import MEASUREMENTS, SIZES
from lesionprobe.detection.prediction import AUTOMATIC, MANUAL, open_prediction
from lesionprobe.evaluation.detector.outline_dice import counted, dice_of
from lesionprobe.files.storage import open_store
from lesionprobe.files.tables import read_table
from lesionprobe.imaging.geometry import Grid, slice_widths
from lesionprobe.imaging.images import Image, open_image
from lesionprobe.imaging.masks import KIND, open_mask

ERRORS = ["dice", "hd95", "size_error"]
COLUMNS = ["patient", "image", "source", "confidence", *SIZES, *ERRORS, "hd95_unit", "series", "review"]


def measurement_table(
    series: pd.DataFrame,
    exports: Mapping[str, Path],
    images: Mapping[str, Path],
    predictions: Mapping[str, Path],
    masks: Mapping[str, Path],
) -> pd.DataFrame:
    """The `COLUMNS`, with a row for each image of `series.tsv` that was read. The others are by series.

    An image that the detector refused has only its names. A box is no outline to compare with.
    """
    rows = []
    for one in progress(list(series[series.series.isin(list(exports))].itertuples()), "measuring"):
        sizes = exports[one.series] / MEASUREMENTS
        row = read_table(sizes).iloc[0].to_dict() if sizes.exists() else {}
        if row.get("source") == AUTOMATIC and one.status == "ok" and one.labelled and not one.boxed:
            mask = open_mask(masks[one.series], image := open_image(images[one.series]))
            outline = counted(open_prediction(predictions[one.series], image).outline, mask)
            row |= errors_of(image, outline, mask.lesion_voxels())
        elif row.get("source") == MANUAL:
            row["review"] = open_store(masks[one.series], KIND).attrs["review"]
        rows.append(row | {"patient": one.patient, "image": one.file, "series": one.series})
    return pd.DataFrame(rows).reindex(columns=COLUMNS).astype({"lesions": "Int64", "pixels": "Int64"})


def errors_of(image: Image, outline: np.ndarray, truth: np.ndarray) -> dict[str, float | str]:
    """Those `ERRORS` that are defined for two bool outlines (slices, rows, columns), and the unit of `hd95`.

    `size_error` is by how much the outline is larger, as a share of the truth.
    """
    found: dict[str, float | str] = {}
    if (dice := dice_of(outline, truth)) is not None:
        found["dice"] = dice
    if truth.any():
        widths = slice_widths(image.grid, image.thickness_mm) if len(truth) > 1 else np.ones(1)
        size, true_size = (widths @ np.count_nonzero(own, axis=(1, 2)) for own in (outline, truth))
        found["size_error"] = float(size / true_size - 1)
    if truth.any() and outline.any():
        found |= {"hd95": hd95(image.ruler, outline, truth), "hd95_unit": image.unit}
    return found


def hd95(grid: Grid, first: np.ndarray, second: np.ndarray) -> float:
    """The larger of the two 95th percentiles of the distance from one's border voxels to the other's."""
    cross = ndimage.generate_binary_structure(3, 1)
    cross[::2] &= len(first) > 1  # A picture has no border towards other slices.
    (box,) = ndimage.find_objects((first | second).view(np.uint8))
    corner = [side.start for side in box]
    one, other = (
        grid.points(np.argwhere(own[box] & ~ndimage.binary_erosion(own[box], cross)) + corner)
        for own in (first, second)
    )
    return max(
        float(np.percentile(KDTree(to).query(start)[0], 95)) for start, to in ((one, other), (other, one))
    )
