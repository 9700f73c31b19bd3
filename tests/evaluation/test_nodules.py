import numpy as np
import pytest
from dicom_factory import Scan, Study

from lesionprobe.evaluation.nodules import find_nodules


def test_outlines_that_touch_are_one_nodule_whatever_their_names(tmp_path):
    scan, study = Scan(shape=(4, 20, 20), spacing=(1, 1)), Study(tmp_path)
    first, second = np.zeros((2, 4, 20, 20), bool)
    first[1, 2:6, 2:6], second[1:3, 2:6, 2:6], second[3, 15, 15] = True, True, True
    study.add(scan, scan.seg({"Nodule 1": first, "Nodule 2": second}))
    found = study.ingest()
    shared, lone = find_nodules(found.image(), found.mask()).itertuples()
    assert (shared.readers, lone.readers) == (2, 1)
    assert (shared.x_mm, shared.y_mm, shared.z_mm) == pytest.approx((31.5 + 3.5, -20.25 + 3.5, 103.125))
    assert shared.diameter_mm == pytest.approx(np.cbrt(6 / np.pi * np.array([40, 80])).mean())
