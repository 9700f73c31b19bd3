"""The anatomy of B-mode ultrasound, in which the probe is at the top and lesions are dark."""

from collections.abc import Mapping

import numpy as np

from lesionprobe.anatomy.generic import Generic
from lesionprobe.anatomy.protocol import Traits
from lesionprobe.anatomy.slices import Slice


class Ultrasound(Generic):
    traits = Traits(noun="mass", lesion_code=("4147007", "SCT", "Mass"), control="dark", polarity=-1)
    lesions_a_slice = 1

    def regions(self, slice: Slice) -> Mapping[str, np.ndarray]:
        return {"field": slice.inside}
