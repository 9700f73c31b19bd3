"""Boxes and clicks on a picture of two touching discs and a third apart, whose edges are known."""

import numpy as np
import pytest
from reviewed_study import dice

from lesionprobe.detection.refiner.loading import load_refiner, prepare_refiner
from lesionprobe.imaging.images import Image
from lesionprobe.ingest.arrays import array_image
from lesionprobe.review.edits import edited

pytestmark = pytest.mark.slow
ROWS, COLUMNS = np.indices((1, 160, 240))[1:]
LARGE, APART = (np.hypot(ROWS - 80, COLUMNS - x) < radius for x, radius in ((70, 30), (200, 14)))
SMALL = (np.hypot(ROWS - 80, COLUMNS - 108) < 16) & ~LARGE


@pytest.fixture(scope="module")
def after(tmp_path_factory):
    refiner = load_refiner(
        "sam2", prepare_refiner("sam2", None, tmp_path_factory.mktemp("sam") / "file"), "cpu", "auto"
    )
    image = Image(array_image((40 + 180 * (LARGE | APART) + 100 * SMALL)[0].astype(np.uint8), "discs"))

    def apply(outline, tool, *points, proposed=False, **more):
        edit = {"tool": tool, "slice": 0, "points": list(map(list, points)), **more}
        return edited(outline.copy(), edit, image, (0, 255), refiner, proposed)

    return apply


def test_a_box_replaces_a_proposal_unless_that_is_kept_and_adds_to_a_persons_outline(after):
    box = "box", (217, 97), (184, 63)
    assert dice(after(LARGE, *box, proposed=True), APART) > 0.9
    for outline in (after(LARGE, *box, proposed=True, keep=True), after(LARGE, *box)):
        assert outline[LARGE].all() and dice(outline & ~LARGE, APART) > 0.9


def test_a_click_adds_what_is_under_it_and_takes_nothing(after):
    for point, lesion in (((112, 80), SMALL), ((200, 80), APART)):
        outline = after(LARGE, "add", point)
        assert outline[LARGE].all() and dice(outline & ~LARGE, lesion) > 0.8


def test_a_click_removes_a_lobe_and_a_box_the_whole_lesion(after):
    everything = LARGE | SMALL | APART
    outline = after(everything, "remove", (114, 80))
    assert dice(everything & ~outline, SMALL) > 0.8 and not (outline & ~everything).any()
    np.testing.assert_array_equal(after(everything, "drop", (35, 45), (110, 115)), APART)
