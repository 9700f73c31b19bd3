"""The 3D networks, the masses and the operating point, each against a known answer."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import ndimage, special
from tube_lung import BALL, SIDE_MM, lung, places, top_of

from lesionprobe.anatomy.chest.chest_anatomy import Chest
from lesionprobe.anatomy.chest.chest_scan import LUNG_WINDOW
from lesionprobe.anatomy.chest.mass_implants import implant_masses
from lesionprobe.anatomy.crops import Crops, Draws
from lesionprobe.base import jobs
from lesionprobe.detection.networks.batches import Batches, Place
from lesionprobe.detection.networks.ensemble import Networks, _by_place
from lesionprobe.detection.networks.unet import Network
from lesionprobe.detection.networks.unet_fit import fit_network
from lesionprobe.detection.networks.volume_samples import (
    coarse_samples,
    free_cells,
    lesion_samples,
    scan_samples,
)
from lesionprobe.detection.networks.voxels import COARSE, FINE, MIDDLE, Box
from lesionprobe.detection.postprocessing.operating_point import passing_score
from lesionprobe.detection.postprocessing.outlines import Thresholds
from lesionprobe.detection.probe.planes import FLOOR
from lesionprobe.detection.probe.token_probe import fit_probe
from lesionprobe.detection.settings import ProbeSettings
from lesionprobe.evaluation.detector.hessian import hessian_map
from lesionprobe.imaging.geometry import Grid
from lesionprobe.imaging.images import Decoded, Image, SeriesInfo, hold_image

CHEST = Chest()


@pytest.mark.parametrize("scale", [FINE, COARSE])
@pytest.mark.slow
def test_a_ball_comes_back_from_the_cubic_voxels_to_its_own_place(scale):
    scan, (z, y, x) = lung(), places(512)
    ball = (z - 30) ** 2 + (y - 80) ** 2 + (x - 120) ** 2 < 100
    box = Box.around(scan, scale)
    assert box.voxels_of(scan, ball).sum() * scale.voxel_mm**3 == pytest.approx(4189, rel=0.03)
    centre = ndimage.center_of_mass(box.to_maps(scan, box.cells_of(scan, ball) + FLOOR) - FLOOR)
    assert (2 * centre[0], *(np.add(centre[1:], 0.5) * SIDE_MM / 256)) == pytest.approx(
        (30, 80, 120), abs=0.3
    )


@pytest.mark.slow
def test_the_hessian_filter_answers_to_a_ball_and_not_to_a_tube():
    found = hessian_map(lung(ball_mm=8), polarity=1)
    assert top_of(found) == pytest.approx(BALL, abs=2)
    assert hessian_map(lung(), polarity=1).max() < found.max() / 10
    dark = replace(lung(ball_mm=8), hu=-830 - lung(ball_mm=8).hu)
    assert top_of(hessian_map(dark, polarity=-1)) == pytest.approx(BALL, abs=2)


def samples(scale=FINE):
    rng = np.random.default_rng(0)
    return [dict(scan_samples(str(seed), lung(seed), CHEST, rng))[scale] for seed in (1, 2)]


def fitted(real=()):
    network = fit_network(samples(), real, FINE, 1600, 0, CHEST.implant_crops, CHEST.ceiling)
    return Networks([network], [], [], CHEST.ceiling, passes=2)


@pytest.mark.slow
def test_a_network_that_saw_only_implants_tells_a_ball_from_tubes(tmp_path):
    networks = fitted()
    logits = networks.by_scale(lung(ball_mm=7))["fine"]
    assert top_of(logits) == pytest.approx(BALL, abs=3.5)
    assert logits.max() > networks.by_scale(lung())["fine"].max() + 1
    networks.save(tmp_path / "networks")
    np.testing.assert_array_equal(
        Networks.open(tmp_path / "networks").by_scale(lung(ball_mm=7))["fine"], logits
    )
    # With gaps on both sides of the ball, it is still read, and on its own slices.
    whole, rows = lung(ball_mm=7), np.r_[:3, 16:25, 29:32]
    gapped = replace(whole, hu=whole.hu[rows], positions=whole.positions[rows], lung=whole.lung[rows])
    found = np.full(logits.shape, FLOOR)
    found[rows] = networks.by_scale(gapped)["fine"]
    assert not gapped.whole and top_of(found) == pytest.approx(BALL, abs=3.5)


def crop(values, spacing=(1.0, 1.0, 1.0)):
    grid = Grid(
        *values.shape[1:],
        spacing[1:],
        *np.eye(3)[:2],
        np.outer(np.arange(len(values)) * spacing[0], [0, 0, 1]),
    )
    return Image(hold_image(Decoded(grid, SeriesInfo("a", "a", "CT", [""] * len(values)), values.__iter__)))


@pytest.mark.slow
def test_real_lesions_teach_a_network_what_no_implant_looks_like():
    """These are darker than the lung, and every implant is brighter."""
    ball = np.linalg.norm(np.indices((30, 30, 30)).T - 14.5, axis=-1) < 4
    real = dict(lesion_samples(crop(np.where(ball, -1000, -850)), ball, LUNG_WINDOW, CHEST.ceiling))[FINE]
    scan = lung(ball_mm=8)
    scan = replace(scan, hu=np.where(scan.hu != lung().hu, -1000, scan.hu).astype(np.int16))
    logits = fitted([real] * 100).by_scale(scan)["fine"]
    assert top_of(logits) == pytest.approx(BALL, abs=4) and logits.max() > 0


@pytest.mark.parametrize("scale", [FINE, MIDDLE])
def test_a_lesion_keeps_its_place_and_size_in_every_cube_that_is_cut_about_it(scale):
    spacing, shape = (2.0, 0.7, 0.9), (20, 60, 50)
    ball = np.linalg.norm(np.moveaxis(np.indices(shape), 0, -1) * spacing - (20, 12, 25), axis=-1) < 5
    real = dict(lesion_samples(crop(np.where(ball, 40, -1000), spacing), ball, LUNG_WINDOW, 1))[scale]
    batches, offset = Batches([real], [], scale, None, 1, 0), np.array([3, -4, 2])
    for _ in range(5):
        voxels, cells = batches._cut(Place(0, real.lesions[0]), offset)
        middle = scale.crop / 2 + offset
        assert np.add(ndimage.center_of_mass(voxels[0, 0].numpy()), 0.5) == pytest.approx(middle, abs=0.5)
        assert 2 * np.add(ndimage.center_of_mass(cells[0, 0].numpy()), 0.5) == pytest.approx(middle, abs=0.6)
        assert 0.5 < cells[0, 0].sum() * (2 * scale.voxel_mm) ** 3 / 524 < 1.9  # It is zoomed by up to 22%.


def test_painted_nodules_lie_at_their_centres_and_join_a_wall_without_a_seam():
    old = torch.full((200, 24, 24, 24), 0.1)
    old[..., 18:] = 0.74
    crops = Crops(old, torch.tensor([[0.0, -2, 2]]).expand(200, 3), torch.ones(200), 1.0)
    new, inside = CHEST.implant_crops(crops, Draws(0, old.device))
    sizes = np.cbrt(6 / np.pi * inside.flatten(1).sum(dim=1).numpy())
    assert 3 < np.quantile(sizes, 0.05) < 4 and 5 < np.median(sizes) < 8 and sizes.max() > 14
    assert np.add(ndimage.center_of_mass(inside[sizes < 7].sum(dim=0).numpy()), 0.5) == pytest.approx(
        [12, 10, 14], abs=0.3
    )
    assert 0.05 < (new[:, 11, 9, 13] < 0.45).float().mean() < 0.35  # ground glass, and cavities
    assert not inside[..., 20:].any() and (new - old)[..., 21:].abs().max() < 0.01
    solid = (sizes > 12) & (new[:, 11, 9, 15] > 0.65).numpy()
    assert new[solid][:, 11, 9, 16:19].median(dim=0).values.min() > 0.65


def test_a_mass_with_lung_above_and_below_is_believed_more_than_one_under_the_lung():
    organ, masses = np.zeros((30, 128, 128), bool), np.full((30, 256, 256), FLOOR, np.float32)
    organ[10:28, 30:90, 30:90], organ[15:20, 50:70, 30:50] = True, False
    masses[15:20, 100:140, 60:100] = masses[4:10, 100:140, 100:140] = 3
    added = _by_place(masses, organ)
    assert added[17, 120, 80] > 0 > added[7, 120, 120] == added[0, 0, 0]
    assert _by_place(masses.clip(max=1), organ).max() < 0  # A doubtful one gains nothing by its place.


def test_a_patient_gets_the_networks_of_their_fold_alone():
    scales = [[Network(4) for _ in range(3)] for _ in range(3)]
    assert Networks(*scales, 1).without(1) == Networks(*(own[1:2] for own in scales), 1)


@pytest.mark.slow
def test_masses_are_large_touch_the_wall_and_are_sometimes_hollow():
    z, y, x = np.ogrid[:60, :60, :60]
    inside = (z - 30) ** 2 + (y - 30) ** 2 + (x - 30) ** 2 < 26**2
    hu, rng, masses = np.where(inside, -850, 40).astype(np.float32), np.random.default_rng(0), []
    for _ in range(12):
        implanted, shares = implant_masses(hu, inside, 4, rng)
        np.testing.assert_array_equal(implanted[shares == 0], hu[shares == 0])
        assert not shares[~inside].any()
        parts, count = ndimage.label(shares > 0.5)
        for own in (parts == number for number in range(1, count + 1)):
            on_wall = (ndimage.binary_dilation(own) & ~inside).any()
            masses.append(
                (np.cbrt(own.sum() * 64 * 6 / np.pi), on_wall, (implanted[own] < -700).mean() > 0.05)
            )
    diameters, on_wall, hollow = np.transpose(masses)
    assert diameters.min() < 30 and diameters.max() > 75
    assert 0.3 < on_wall.mean() < 1 and 0.05 < hollow.mean() < 0.4


@pytest.mark.slow
def test_a_bent_copy_has_its_masses_where_its_target_says():
    for sample in coarse_samples("a", lung(), CHEST, 1, 3, np.random.default_rng(0)):
        cells = torch.nn.functional.avg_pool3d(sample.voxels.float(), 2)[0]
        shares, free = sample.cells[0], free_cells(sample.cells[None])[0, 0]
        assert cells[shares > 0.6].median() > 0.5 and not free[shares > 0.15].any()


def test_the_operating_point_holds_within_a_factor_of_two_whatever_the_unmarked_lesions():
    rng = np.random.default_rng(0)
    false = [1 - np.log(np.cumsum(rng.exponential(size=60))) for _ in range(40)]  # one a scan above 1
    for lesions in (0, 1, 2):
        scores = [special.expit(np.r_[own, np.full(lesions, 8)]) for own in false]
        passing = special.logit(passing_score(scores, 1))
        assert 0.5 <= (np.concatenate(false) > passing).sum() / 40 < 2
    # Where the surest false alarms are rarer than the later ones suggest, a line alone lets almost none pass.
    thin = [np.minimum(own, own / 3 - 0.5) for own in false]
    passing = special.logit(passing_score([special.expit(np.r_[own, 8]) for own in thin], 1))
    assert 0.5 < (np.concatenate(thin) > passing).sum() / 40 < 2
    assert passing_score(scores, 4) < passing_score(scores, 1)
    assert passing_score([np.array([0.9, 0.1])], 1) is passing_score([], 1) is None


def test_only_what_passes_is_outlined():
    assert Thresholds(0.3, peak=0.8)(np.array([0.4, 0.9, 0, 0.7, 0.4])).tolist() == [
        True,
        True,
        False,
        False,
        False,
    ]


@pytest.mark.slow
def test_every_long_step_of_the_fit_shows_its_progress(monkeypatch):
    shown = []
    monkeypatch.setattr(jobs, "tqdm", lambda items, description, *_, **__: shown.append(description) or items)
    fit_probe(torch.rand(8, 4), torch.rand(8, 1) < 0.5, torch.arange(8), ProbeSettings(hidden=0), 0)
    fit_network(samples(), [], FINE, 16, 0, CHEST.implant_crops)
    assert shown == ["fitting a probe", "network at 1 mm"]
