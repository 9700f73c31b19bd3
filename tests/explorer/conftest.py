import numpy as np
import pytest
from explored_study import Study

from lesionprobe.imaging.geometry import Grid

MARKUP = "<img src=x onerror=alert(1)></script>&amp;"


def scan(flipped):
    """160 mm from left to right and 120 mm from front to back, in pixels of 2 mm by 1 mm.

    The lesion is on slices 2 and 3, at x = 50 and y = −30 mm, and the decoy on slice 4 at x = −30 and y = 30.
    """
    heights = np.arange(6) * 3.0
    if flipped:  # Rows run to the patient's right, and columns to the front.
        grid = Grid(160, 60, (1, 2), (0, -1, 0), (-1, 0, 0), [(79.5, 59, -z) for z in heights])
    else:
        grid = Grid(60, 160, (2, 1), (1, 0, 0), (0, 1, 0), [(-79.5, -59, z) for z in heights])
    voxels = np.indices(grid.shape).reshape(3, -1).T
    points, slices = grid.points(voxels)[:, :2].reshape(*grid.shape, 2), np.arange(6)[:, None, None]
    lesion, decoy = (np.linalg.norm(points - centre, axis=-1) < 9 for centre in ((50, -30), (-30, 30)))
    return grid, lesion & np.isin(slices, (2, 3)), decoy & (slices == 4)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    study = Study(tmp_path_factory.mktemp("explored"))
    dicom = {"files": ["a.dcm"], "frames": [0]}
    study.upright = study.add("P2", *scan(False), [2, 5], 0.9, dicom)
    study.flipped = study.add("P10", *scan(True), [2], 0.6, dicom)
    rows, columns = np.indices((120, 160))
    lesion, decoy = (
        np.hypot(rows - row, columns - column)[None] < 9 for row, column in ((29.5, 129.5), (89.5, 49.5))
    )
    grid, source = (
        Grid(120, 160, (1, 1), (1, 0, 0), (0, 1, 0), [(0, 0, 0)]),
        {"files": ["a.png"], "picture": True},
    )
    study.picture = study.add(MARKUP, grid, lesion, decoy, [0], 0.7, source)
    study.unlabelled = study.add("=P3/..", grid, lesion, decoy, [], np.nan, source, labelled=False)
    study.markup = MARKUP
    return study
