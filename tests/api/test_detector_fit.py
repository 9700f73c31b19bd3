"""What `Detector.fit` refuses before it computes, and what a detector makes of channels."""

import json

import numpy as np
import pytest
import SimpleITK as sitk
from own_anatomy import kidney, save
from PIL import Image
from stains import stain
from workdir import TINY

import lesionprobe as lp

PICTURES, MASKS = map(list, zip(*map(stain, range(3)), strict=True))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"masks": MASKS[:2]}, "3 images but 2 masks"),
        ({"images": "pictures"}, "list of images is a str"),
        ({"images": [PICTURES[0].T[:2], *PICTURES[1:]]}, r"Picture 0 has shape \(2, 64, 64\)"),
        ({"masks": [None, MASKS[1][:32], None]}, "Mask 1: its size"),
        ({"masks": [-0.7 * MASKS[0], None, None]}, "Mask 0: it has values that are negative"),
        ({"masks": [np.ones((64, 64)), None, None]}, "cover 100% of it"),
        ({"anatomy": "auto"}, "Give a box or a mask"),
        ({"step": 3}, "no setting 'step'"),
        ({"steps": -3}, "detect.steps"),
        ({"images": PICTURES[:1]}, "at least two patients"),
        ({"patients": ["a"] * 3}, "at least two patients"),
        ({"patients": ["a", "A", "b"]}, "differ only in case"),
        ({"images": [*PICTURES, PICTURES[0]]}, "same pixels as patient 0"),
        ({"images": [*PICTURES, MASKS[0]]}, "Picture 3: it holds only a few whole values"),
        ({"window": [1000, 2000]}, "Picture 0: the image is blank"),
    ],
)
@pytest.mark.slow
def test_a_mistake_is_named(given, message):
    with pytest.raises(lp.InputError, match=message):
        lp.Detector.fit(
            **{"images": PICTURES, "backbone": TINY, "planes": 4, "anatomy": "generic", "refiner": "none"}
            | given
        )


@pytest.mark.slow
def test_a_detector_wants_the_sequences_that_it_was_fitted_on_and_replaces_no_file_of_a_user(tmp_path):
    def volume(seed):
        values = kidney(seed, 2)[0]
        series = sitk.JoinSeries([sitk.GetImageFromArray(one) for one in (values, 1000 - values // 2)])
        sitk.WriteImage(series, path := tmp_path / f"{seed}.nii")
        return path

    detector = lp.Detector.fit(
        map(volume, range(3)), backbone=TINY, planes=4, rounds=0, folds=2, anatomy="generic", refiner="none"
    )
    assert detector(volume(5)).outline.shape == (2, 64, 80)
    with pytest.raises(lp.InputError, match="one channel, and the detector was fitted on the channels 0, 1"):
        detector(save(kidney(5, 2)[0], tmp_path / "grey.nii"))
    (folder := tmp_path / "new").mkdir()
    for name, values in (("a", kidney(5, 2)[0]), ("b", 1000 - kidney(5, 2)[0] // 2)):
        sitk.WriteImage(sitk.GetImageFromArray(values), folder / f"p_{name}.nii")
    pattern = "{patient}_{channel}.nii"
    ((_, refused),) = detector.each(folder, images=pattern)
    assert "channels a, b, and the detector was fitted on 0, 1" in str(refused)
    ((_, found),) = detector.each(folder, images=pattern, channel=["a", "b"])
    np.testing.assert_array_equal(found.probability, detector(volume(5)).probability)

    for _ in range(2):
        detector.save(tmp_path / "model")
    (tmp_path / "model/detector.json").write_text("mine")
    with pytest.raises(lp.InputError, match="was edited"):
        detector.save(tmp_path / "model")


@pytest.mark.slow
def test_a_detector_reads_new_pictures_in_the_window_of_its_cohort(tmp_path):
    levels = [
        np.uint8(picture[..., 0] if picture.dtype == np.uint8 else 255 * picture[..., 0])
        for picture in PICTURES
    ]
    units = [np.interp(own, (0, 255), (-160, 240)).astype(np.float32) for own in levels]
    lp.Detector.fit(
        units, backbone=TINY, planes=4, rounds=0, folds=2, modality="CT", anatomy="generic", refiner="none"
    ).save(tmp_path / "model")
    about = json.loads((path := tmp_path / "model/detector.json").read_text())
    path.write_text(json.dumps(about | {"files": {"picture_window": [-160, 240]}}))
    Image.fromarray(levels[0]).save(tmp_path / "new.png")
    detector = lp.Detector.load(tmp_path / "model")
    for given in (levels[0], tmp_path / "new.png"):
        np.testing.assert_array_equal(detector(given).probability, detector(units[0]).probability)


@pytest.mark.slow
def test_three_masks_and_the_defaults_give_a_detector_that_holds_sam(tmp_path):
    lp.Detector.fit(PICTURES, MASKS).save(tmp_path / "model")
    assert (tmp_path / "model/refiner.safetensors").exists()
    picture, truth = stain(100)
    found = lp.Detector.load(tmp_path / "model")(picture)
    assert (found.outline != truth).sum() < 0.15 * truth.sum() and 0.5 < found.confidence < 1
    np.testing.assert_array_equal(found.ranks == 1, found.outline)
