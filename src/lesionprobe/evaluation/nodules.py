"""The lesions that a mask marks."""

import numpy as np
import pandas as pd
from scipy import sparse, spatial

from lesionprobe.detection.candidates import POSITION, diameter_mm
from lesionprobe.imaging.images import Image
from lesionprobe.imaging.masks import Mask


def find_nodules(image: Image, mask: Mask) -> pd.DataFrame:
    """A row for each connected piece of the union of outlines: its `POSITION`, `diameter_mm` and `readers`.

    Centre and diameter, which is that of `diameter_mm`, are means over the readers who take part.
    """
    by_reader: dict[str | int, list[np.ndarray]] = {}
    for annotation in (one for one in mask.annotations if one.is_lesion):
        by_reader.setdefault(annotation.reader or annotation.index, []).append(mask.voxels(annotation))
    outlines = [np.unique(np.concatenate(own), axis=0) for own in by_reader.values()]
    voxels = np.concatenate([np.empty((0, 3), int), *outlines])
    union, place = np.unique(voxels, axis=0, return_inverse=True)
    pairs = spatial.KDTree(union).query_pairs(1, p=np.inf, output_type="ndarray")
    touching = sparse.coo_array((np.ones(len(pairs)), pairs.T), (len(union),) * 2)
    table = pd.DataFrame(image.grid.points(voxels), columns=POSITION).assign(
        nodule=sparse.csgraph.connected_components(touching, directed=False)[1][place],
        outline=np.repeat(range(len(outlines)), [len(own) for own in outlines]),
        slice_index=voxels[:, 0],
    )
    parts = table.groupby(["nodule", "outline"])
    diameters = [diameter_mm(image, own.to_numpy()) for _, own in parts.slice_index]
    nodules = parts[POSITION].mean().assign(diameter_mm=np.array(diameters, float)).groupby("nodule")
    return nodules.mean().assign(readers=nodules.size()).reset_index(drop=True)
