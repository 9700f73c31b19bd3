"""The nodules that a mask marks."""

import math

import numpy as np
import pandas as pd
from scipy import sparse, spatial

from lesionprobe.detection.candidates import POSITION
from lesionprobe.imaging.geometry import slice_widths
from lesionprobe.imaging.images import Image
from lesionprobe.imaging.masks import Mask


def find_nodules(image: Image, mask: Mask) -> pd.DataFrame:
    """A row for each connected piece of the union of outlines: its `POSITION`, `diameter_mm` and `readers`.

    Centre and diameter, that of a sphere of equal volume, are means over the outlines that take part.
    """
    outlines = [mask.voxels(annotation) for annotation in mask.annotations if annotation.is_lesion]
    voxels = np.concatenate([np.empty((0, 3), int), *outlines])
    union, place = np.unique(voxels, axis=0, return_inverse=True)
    pairs = spatial.KDTree(union).query_pairs(1, p=np.inf, output_type="ndarray")
    touching = sparse.coo_array((np.ones(len(pairs)), pairs.T), (len(union),) * 2)
    table = pd.DataFrame(image.grid.points(voxels), columns=POSITION).assign(
        nodule=sparse.csgraph.connected_components(touching, directed=False)[1][place],
        outline=np.repeat(range(len(outlines)), [len(own) for own in outlines]),
        volume=slice_widths(image.grid, image.thickness_mm)[voxels[:, 0]] * math.prod(image.grid.spacing),
    )
    parts = table.groupby(["nodule", "outline"])
    nodules = (
        parts[POSITION].mean().assign(diameter_mm=np.cbrt(6 / math.pi * parts.volume.sum())).groupby("nodule")
    )
    return nodules.mean().assign(readers=nodules.size()).reset_index(drop=True)
