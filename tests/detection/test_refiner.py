"""From boxes and from a head's map to outlines, where the right edge is known."""

import numpy as np
import pytest
import SimpleITK as sitk
from level_refiner import Alike
from scipy import ndimage

import lesionprobe as lp
from lesionprobe.detection.postprocessing.confidence import confidence_in
from lesionprobe.detection.postprocessing.outlines import Thresholds
from lesionprobe.detection.refiner.boxes import outline_in_box
from lesionprobe.detection.refiner.loading import load_refiner, prepare_refiner
from lesionprobe.detection.refiner.protocol import proposals_of
from lesionprobe.detection.refiner.refinement import refine
from lesionprobe.detection.refiner.windows import Squares, Window, without_specks
from lesionprobe.imaging.images import Image
from lesionprobe.imaging.view import View
from lesionprobe.ingest.arrays import array_image
from lesionprobe.ingest.finding.loose_images import find_image
from lesionprobe.ingest.ingest_image import read_image

OWN = "level_refiner:Alike"
RULE = Thresholds(0.3, 0.1, rival=0.8, relative=True)


def oval(row, column, height, width, shape=(150, 240)):
    rows, columns = np.indices(shape)
    return np.hypot((rows - row) / height, (columns - column) / width) < 1


def shown(lesion):
    return (60 + 130 * lesion + np.random.default_rng(0).normal(0, 4, lesion.shape)).astype(np.uint8)


def dice(first, second):
    return 2 * (first & second).sum() / (first.sum() + second.sum())


def blurred(image, lesion):
    """A head's map, which is too wide and lies a little off."""
    return ndimage.gaussian_filter(np.roll(View.of(image.grid).picture(lesion, 256), 4, 1), 7)[None]


@pytest.mark.parametrize("place", [(40, 190, 12, 25), (135, 16, 9, 9), (75, 120, 50, 70)])
def test_a_rough_box_gives_the_lesion_and_not_its_neighbour(place):
    lesion, (row, column, height, width) = oval(*place), place
    box = (row - height - 3, column - width + 1, row + height, column + width + 4)
    outline = lp.outline_box(shown(lesion | oval(12, 12, 8, 8)), box, refiner=OWN)
    assert outline.dtype == bool and dice(outline, lesion) > 0.93


@pytest.mark.parametrize(
    ("box", "message"),
    [
        ((10, 20, 30), "A box is"),
        ((30, 20, 10, 60), "top < bottom"),
        ((10, 20, np.nan, 60), "A box is"),
        ((165, 28, 215, 52), "outside the picture of 150 rows and 240 columns"),
        ((0.1, 0.2, 0.4, 0.5), "in pixels"),
    ],
)
def test_a_wrong_box_is_named(box, message):
    with pytest.raises(lp.InputError, match=message):
        lp.outline_box(shown(oval(40, 190, 12, 25)), box, refiner=OWN)


@pytest.mark.parametrize("orientation", ["LPS", "RAI", "PRS"])
def test_a_box_in_a_turned_volume_with_oblong_pixels_finds_its_lesion(tmp_path, orientation):
    lesion = np.stack([oval(40, 190, 14, 25) & (index == 1) for index in range(3)])
    for name, values in (("image", shown(lesion)), ("mask", lesion.astype(np.uint8))):
        volume = sitk.GetImageFromArray(values)
        volume.SetSpacing((0.5, 0.9, 5))
        sitk.WriteImage(sitk.DICOMOrient(volume, orientation), tmp_path / f"{name}.nii")
    image, mask = (Image(read_image(find_image(tmp_path / f"{name}.nii"))) for name in ("image", "mask"))
    truth = mask.read(1) > 0
    box = np.outer(truth.any(axis=1), truth.any(axis=0))
    assert dice(outline_in_box(Alike(), Squares(image, (0, 255)), 1, box)[0], truth) > 0.93


def test_the_refiner_mends_the_edge_and_keeps_a_second_lesion_of_four_fifths_the_width():
    lesions = oval(50, 60, 25, 25) | oval(100, 180, 20, 20)
    image = Image(array_image(shown(lesions | oval(125, 40, 15, 15)), "picture"))
    maps = blurred(image, lesions) + 0.4 * blurred(image, oval(125, 40, 15, 15))
    refined = refine(Alike(), Squares(image, (0, 255)), maps, RULE, 0.2)
    head = View.of(image.grid).restore(RULE(maps)[0], smooth=False)
    assert dice(refined.on_grid(image.grid)[0], lesions) > 0.96 > 0.9 > dice(head, lesions)


def test_confidence_falls_where_the_head_and_the_refiner_disagree():
    image = Image(array_image(shown(oval(75, 120, 40, 40)), "picture"))

    def confidence(seen):
        maps = blurred(image, seen)
        refined = refine(Alike(), Squares(image, (0, 255)), maps, RULE, 0.3)
        return confidence_in(refined.on_maps(maps.shape), maps, RULE, refined.quality, False)

    found = [confidence(oval(75, 120, size, size)) for size in (40, 25, 14)]
    assert found == sorted(found, reverse=True) and found[0] > 2 * found[-1]


def test_in_a_volume_confidence_is_the_dice_with_a_truth_that_is_drawn_from_the_maps():
    rng = np.random.default_rng(0)
    maps = rng.random((3, 200, 200)) ** 3
    inside, truth = maps > 0.5, rng.random(maps.shape) < maps
    dice = 2 * (inside & truth).sum() / (inside.sum() + truth.sum())
    assert confidence_in(inside, maps, Thresholds(), 1, False) == pytest.approx(dice, abs=0.01)


def test_an_empty_outline_is_trusted_only_far_below_the_threshold_of_a_head_that_knows_health():
    def confidence(peak, knows):
        maps = np.full((1, 8, 8), peak)
        return confidence_in(maps > 1, maps, RULE._replace(peak=0.5), 1, knows)

    assert [confidence(0.05, True), confidence(0.45, True), confidence(0.05, False)] == pytest.approx(
        [0.9, 0.1, 0.18]
    )


def test_a_window_is_cut_and_pasted_in_place():
    square = np.zeros((1, 128, 128), np.float32)
    square[0, 70:80, 20:34] = 1
    window = Window.around((70 / 128, 20 / 128, 80 / 128, 34 / 128))
    assert window.side == 0.25
    np.testing.assert_array_equal(window.paste(window.cut(square, 64)[0], 128) > 0.5, square[0])


def test_specks_go_and_a_real_hole_stays():
    ring = oval(75, 120, 60, 60) & ~oval(75, 120, 30, 30)
    marred = (ring | oval(10, 10, 3, 3)) & ~oval(75, 165, 3, 3)
    np.testing.assert_array_equal(without_specks(marred.astype(float), 0.5), ring)


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ((np.ones((4, 4)), [1]), "square outlines"),
        ((np.ones((0, 4, 4)), []), "square outlines"),
        ((np.ones((2, 4, 4)), [1]), "gave 2 outlines"),
        ((np.full((1, 4, 4), -3.0), [1]), "Logits need a sigmoid"),
        ((np.ones((1, 4, 4)), [np.nan]), "from 0 to 1"),
        (None, "Mine.outlines failed with TypeError"),
    ],
)
def test_a_refiners_wrong_answer_is_named(answer, message):
    mine = type("Mine", (), {"outlines": lambda *_: answer})()
    with pytest.raises(lp.InputError, match=message):
        proposals_of(mine, np.zeros((8, 8, 3)), [lp.Prompt((1, 1, 4, 4))])


def test_what_is_no_refiner_is_refused(tmp_path):
    for settings, message in [
        ({"refiner": "sam"}, "not sam2 or none"),
        ({"refiner": "level_refiner:np"}, "is no refiner"),
        ({"refiner": "none"}, "needs a refiner"),
        ({"refiner_weights": str(tmp_path)}, "holds no SAM 2.1"),
    ]:
        with pytest.raises(lp.InputError, match=message):
            lp.outline_box(shown(oval(40, 190, 12, 25)), (20, 160, 60, 220), **settings)


@pytest.mark.slow
def test_sam_answers_as_the_model_of_transformers_does_at_that_size(tmp_path):
    import torch
    from transformers import Sam2Config, Sam2Model

    from lesionprobe.detection.refiner.sam2 import REPOSITORY

    lesion = oval(70, 180, 22, 40, (256, 256))
    picture = np.dstack([shown(lesion), shown(~lesion), shown(lesion)]).astype(np.float32) / 255
    ours = load_refiner("sam2", prepare_refiner("sam2", None, tmp_path / "sam"), "cpu", "float32")
    prompts = [lp.Prompt((46, 138, 94, 222)), lp.Prompt(inside=((70, 180),), outside=((200, 30),))]
    outlines, quality = ours.outlines(picture, prompts)
    config = Sam2Config.from_pretrained(REPOSITORY)
    config.prompt_encoder_config.image_size = 256
    config.vision_config.backbone_feature_sizes = [[64, 64], [32, 32], [16, 16]]
    theirs = Sam2Model.from_pretrained(REPOSITORY, config=config)
    pixels = torch.tensor((picture - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).float().permute(2, 0, 1)
    # Its coordinates are x and y, from the first pixel's centre.
    points = {
        "input_points": torch.tensor([[[[179.5, 69.5], [29.5, 199.5]]]]),
        "input_labels": torch.tensor([[[1, 0]]]),
    }
    with torch.no_grad():
        expected = [
            theirs(pixels[None], **given).pred_masks[0, 0].sigmoid()
            for given in ({"input_boxes": torch.tensor([[[137.5, 45.5, 221.5, 93.5]]])}, points)
        ]
    assert np.abs(outlines - torch.cat(expected).numpy()).mean(axis=(1, 2)).max() < 0.005
    assert dice(outlines[quality[:3].argmax()] > 0.5, lesion[2::4, 2::4]) > 0.9
    np.testing.assert_array_equal(ours.outlines(picture, prompts[1:])[0], outlines[3:])


@pytest.mark.parametrize("size", [256, 512])
def test_the_shortened_passes_of_sam_equal_those_of_transformers(size):
    import torch
    from transformers import Sam2Config, Sam2Model

    from lesionprobe.detection.refiner.hiera import feature_maps
    from lesionprobe.detection.refiner.mask_decoder import decode, nested

    torch.manual_seed(0)
    model, side = Sam2Model(Sam2Config()).eval().requires_grad_(False), size // 16
    for values in model.parameters():  # Untrained, every bias is 0, and a lost one would not show.
        values += 0.03 * torch.randn_like(values)
    pixels = torch.randn(1, 3, size, size)
    theirs = model.vision_encoder(pixels).fpn_hidden_states
    for own, other in zip(feature_maps(model.vision_encoder, pixels), theirs, strict=True):
        torch.testing.assert_close(own.permute(2, 0, 1), other[0], atol=1e-3, rtol=1e-3)
    maps = [
        torch.randn(1, width, side * scale, side * scale) for width, scale in ((32, 4), (64, 2), (256, 1))
    ]
    places, prompts = torch.randn_like(maps[2]), torch.randn(2, 3, 256)
    expected = model.mask_decoder(maps[2], places, prompts[None], torch.zeros(1), True, maps[:2])
    *maps, places = (nested(one[0].permute(1, 2, 0), side) for one in (*maps, places))
    for own, other in zip(decode(model.mask_decoder, maps, places, prompts), expected[:2], strict=True):
        torch.testing.assert_close(own, other[0], atol=1e-4, rtol=1e-3)


def test_a_window_is_encoded_once_among_the_jobs_of_a_run_and_kept_nowhere_else(tmp_path, monkeypatch):
    import torch

    from lesionprobe.base import jobs
    from lesionprobe.detection.refiner.shared_maps import once_a_run

    def encode():
        made.append([torch.rand(4, 2).half(), torch.rand(1, 3).half()])
        return made[-1]

    made = []
    monkeypatch.setattr(jobs, "RUN_CACHE", tmp_path)
    monkeypatch.setattr(jobs, "_JOB", [])
    once_a_run("a", encode)
    assert not list(tmp_path.iterdir())
    monkeypatch.setattr(jobs, "_JOB", ["predict"])
    found = [once_a_run(key, encode) for key in "aba"]
    assert len(made) == 3
    torch.testing.assert_close(found[2], made[1], atol=0, rtol=0)
