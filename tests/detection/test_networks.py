"""The 3D networks, the masses and the operating point, each against a known answer."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import ndimage, special
from tube_lung import BALL, SIDE_MM, lung, places, top_of

from lesionprobe.anatomy.chest.chest_anatomy import Chest
from lesionprobe.anatomy.chest.mass_implants import implant_masses
from lesionprobe.anatomy.chest.nodule_implants import ImplantSettings
from lesionprobe.base import jobs
from lesionprobe.detection.networks.ensemble import Networks
from lesionprobe.detection.networks.unet import Network
from lesionprobe.detection.networks.unet_fit import fit_network
from lesionprobe.detection.networks.volume_samples import coarse_samples, fine_sample
from lesionprobe.detection.networks.voxels import COARSE, FINE, Box
from lesionprobe.detection.postprocessing.operating_point import passing_score
from lesionprobe.detection.postprocessing.outlines import Thresholds
from lesionprobe.detection.probe.planes import FLOOR
from lesionprobe.detection.probe.token_probe import fit_probe
from lesionprobe.detection.settings import ProbeSettings
from lesionprobe.evaluation.detector.hessian import hessian_map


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


@pytest.mark.slow
def test_a_network_that_saw_only_implants_tells_a_ball_from_tubes(tmp_path):
    anatomy, rng = Chest(ImplantSettings(per_litre=120)), np.random.default_rng(0)
    samples = [fine_sample(str(seed), lung(seed), anatomy, rng) for seed in (1, 2)]
    networks = Networks([fit_network(samples, FINE, 1200, seed=0)], [])
    logits, masses = networks.logits(lung(ball_mm=7))
    assert masses is None and top_of(logits) == pytest.approx(BALL, abs=3.5)
    assert logits.max() > networks.logits(lung())[0].max() + 1
    networks.save(tmp_path / "networks")
    np.testing.assert_array_equal(Networks.open(tmp_path / "networks").logits(lung(ball_mm=7))[0], logits)


def test_a_patient_gets_the_networks_of_their_fold_alone():
    fine, coarse = [Network(4) for _ in range(3)], [Network(4) for _ in range(3)]
    assert Networks(fine, coarse).without(1) == Networks(fine[1:2], coarse[1:2])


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
    for sample in coarse_samples("a", lung(), Chest(), 3, np.random.default_rng(0)):
        cells = torch.nn.functional.avg_pool3d(sample.voxels[None].float(), 2)[0]
        assert cells[sample.target > 0.9].median() > 0.5 and not sample.free[sample.target > 0].any()


def test_the_operating_point_is_not_moved_by_real_lesions_that_nobody_marked():
    rng = np.random.default_rng(0)
    false = [1 - np.log(np.cumsum(rng.exponential(size=60))) for _ in range(40)]  # one a scan above 1
    for lesions in (0, 1):
        scores = [special.expit(np.r_[own, np.full(lesions, 8)]) for own in false]
        passing = special.logit(passing_score(scores, 1))
        assert 0.6 < (np.concatenate(false) > passing).sum() / 40 < 1.3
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
    fit_network([fine_sample("a", lung(), Chest(), np.random.default_rng(0))], FINE, 16, 0, "fold 1")
    assert shown == ["fitting a probe", "fold 1"]
