"""The picture that is checked by eye."""

import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import binary_dilation

from lesionprobe.figures.overlay import draw_overlay


@pytest.mark.parametrize("channels", [(), (3,)])
def test_the_outlines_lie_just_outside_and_leave_all_else_as_it_was(tmp_path, channels):
    rng = np.random.default_rng(0)
    picture, (lesion, organ) = rng.random((90, 120, *channels)), np.zeros((2, 90, 120), bool)
    lesion[:20, 30:50], organ[40:, 60:] = rng.random((20, 20)) < 0.3, True
    draw_overlay(picture, lesion, organ, ["patient 7"], tmp_path / "overlay.png")
    expected = 255 * picture.reshape(90, 120, -1) * np.ones(3)
    for mask, colour in ((organ, (255, 176, 0)), (lesion, (0, 229, 255))):
        expected[binary_dilation(mask, np.ones((3, 3))) & ~mask] = colour
    page = np.asarray(Image.open(tmp_path / "overlay.png").convert("RGB"))
    np.testing.assert_allclose(page[:90], expected, atol=1.01)
    caption = page[90:]
    assert caption.max() > 200 and (caption == caption[..., :1]).all()
