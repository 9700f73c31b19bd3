"""Sizes and errors of shapes whose answers are known, and candidates that agree with their outline."""

from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from predicted import predicted
from scipy.spatial import distance

from lesionprobe.anatomy.protocol import Traits
from lesionprobe.detection.measurements import sizes_of
from lesionprobe.detection.prediction import MANUAL, Given, open_prediction
from lesionprobe.evaluation.detector.outline_errors import errors_of
from lesionprobe.imaging.images import Image
from lesionprobe.ingest.arrays import array_image
from lesionprobe.ingest.finding.loose_images import find_image
from lesionprobe.ingest.ingest_image import read_image

NOISE = np.random.default_rng(0).integers(0, 255, (12, 64, 64), np.uint8)


def picture(pixel_mm=None):
    return Image(array_image(NOISE[0], "picture", pixel_mm=pixel_mm))


@pytest.fixture
def volume(tmp_path):
    (stored := sitk.GetImageFromArray(NOISE)).SetSpacing((0.5, 0.8, 3))
    sitk.WriteImage(stored, tmp_path / "scan.nii")
    return Image(read_image(find_image(tmp_path / "scan.nii")))


def marked(*places, slices=1):
    outline = np.zeros((slices, 64, 64), bool)
    for place in places:
        outline[place] = True
    return outline


def test_a_picture_has_an_area_only_if_its_pixels_have_a_size():
    outline = marked(np.s_[0, 5, 10:40], np.s_[0, 50:54, 50:54], np.s_[0, 54, 54])
    expected = {"lesions": 2, "pixels": 47, "area_mm2": 47 * 0.04, "volume_ml": np.nan, "longest_mm": 6}
    assert sizes_of(picture(0.2), outline) == pytest.approx(expected, nan_ok=True)
    unknown = expected | {"area_mm2": np.nan, "longest_mm": np.nan}
    assert sizes_of(picture(), outline) == pytest.approx(unknown, nan_ok=True)
    empty = dict.fromkeys(expected, 0) | {"volume_ml": np.nan}
    assert sizes_of(picture(0.2), marked()) == pytest.approx(empty, nan_ok=True)


def test_a_volume_is_measured_in_ml_and_across_one_slice(volume):
    sizes = sizes_of(volume, marked(np.s_[1:11, 10:30, 7], np.s_[3, 50, 20:50], slices=12))
    assert (sizes["lesions"], sizes["volume_ml"], sizes["longest_mm"]) == pytest.approx((2, 230 * 1.2e-3, 16))
    assert np.isnan(sizes["area_mm2"])


@pytest.mark.parametrize("seed", range(3))
def test_hd95_is_that_of_all_pairs_of_simpleitks_border_voxels(volume, seed):
    rng, places = np.random.default_rng(seed), np.moveaxis(np.indices((12, 64, 64)), 0, -1) * [3, 0.8, 0.5]
    balls = [np.linalg.norm(places - rng.uniform(14, 19, 3), axis=-1) < rng.uniform(4, 9) for _ in range(2)]
    borders = [
        sitk.GetArrayFromImage(sitk.BinaryContour(sitk.GetImageFromArray(one.astype(np.uint8))))
        for one in balls
    ]
    pairs = distance.cdist(*(places[border > 0] for border in borders))
    found = errors_of(volume, *balls)
    assert found["hd95"] == pytest.approx(
        max(np.percentile(pairs.min(axis=axis), 95) for axis in (0, 1)), 1e-5
    )
    assert (found["hd95_unit"], found["size_error"]) == (
        "mm",
        pytest.approx(balls[0].sum() / balls[1].sum() - 1),
    )


def test_errors_that_are_not_defined_are_left_out():
    truth, wide = marked(np.s_[0, 10:30, 10:30]), marked(np.s_[0, 10:30, 10:40])
    assert errors_of(picture(), wide, truth) == {
        "dice": 0.8,
        "size_error": 0.5,
        "hd95": 10,
        "hd95_unit": "px",
    }
    assert errors_of(picture(), marked(), truth) == {"dice": 0, "size_error": -1}
    assert errors_of(picture(), wide, marked()) == {"dice": 0}
    assert errors_of(picture(), marked(), marked()) == {}


def test_the_candidates_that_pass_are_the_parts_of_the_outline():
    maps = np.zeros((1, 256, 256), np.float32)
    maps[0, 20:60, 20:60], maps[0, 120:150, 120:150], maps[0, 200:230, 20:50] = 0.9, 0.7, 0.8
    outline = marked(np.s_[0, 4:17, 4:17], np.s_[0, 30:36, 30:40])
    found = replace(predicted(picture(), maps, Traits()), drawn=outline, confidence=0.4)
    for own in (found, open_prediction(found.store(), found.image)):
        table = own.candidates.table
        assert table.passes.tolist() == [True, True, False] and table.score.is_monotonic_decreasing
        np.testing.assert_array_equal(own.candidates.ranks(outline.shape, 2) > 0, outline)
        assert (own.confidence, table.row[2]) == (0.4, pytest.approx(53, abs=1))
    given = found.giving_way_to(Given(mask := marked(np.s_[0, 60:, 60:]), MANUAL, 1))
    np.testing.assert_array_equal(given.candidates.ranks(mask.shape, 9), mask)
    assert open_prediction(given.store(), found.image).source == MANUAL
