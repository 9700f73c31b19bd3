"""The anatomy of brain MRI in which lesions are bright, such as FLAIR and T2."""

from collections.abc import Mapping

import numpy as np
from scipy import ndimage

from lesionprobe.anatomy.body import fill_holes
from lesionprobe.anatomy.generic import Generic
from lesionprobe.anatomy.protocol import Traits
from lesionprobe.anatomy.slices import Slice


class Brain(Generic):
    traits = Traits(organ="brain", organ_code=("12738006", "SCT", "Brain"), control="bright", polarity=1)
    lesions_a_slice = 1

    def regions(self, slice: Slice) -> Mapping[str, np.ndarray]:
        return {"head": fill_holes(ndimage.uniform_filter(slice.picture, slice.size // 64 + 1) > 0.1)}
