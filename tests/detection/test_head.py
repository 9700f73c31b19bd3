"""The second stage on synthetic features, where the right outline is known."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import save_file
from scipy import ndimage
from sklearn.linear_model import LogisticRegression

from lesionprobe.base.errors import InputError
from lesionprobe.detection.features import Features, Labelled, to_cells
from lesionprobe.detection.head import fitting
from lesionprobe.detection.head.decoder import Decoder, fit_decoder
from lesionprobe.detection.head.fitting import linear_head
from lesionprobe.detection.head.linear import Linear
from lesionprobe.detection.head.projection import Projection
from lesionprobe.detection.head.segmentation_head import Head, open_heads, save_heads
from lesionprobe.detection.head.self_training import Unlabelled, pseudo_labels
from lesionprobe.detection.head.suggestions import suggest
from lesionprobe.detection.postprocessing.outlines import Thresholds
from lesionprobe.detection.recipes import SLICES, VOLUMES
from lesionprobe.detection.settings import HeadSettings
from lesionprobe.project.config import defaults

GRID = 10
DETECT = defaults("detect") | {"steps": 60}
SETTINGS = HeadSettings.of(DETECT, SLICES, corrects=False)
UNTRAINED = Linear.untrained(torch.ones(8))


def series(seed, first="lesion"):
    """A lesion on one side and a decoy on the other, each with a component of its own in the tokens."""
    rng = np.random.default_rng(seed)
    rows, columns = np.indices((4 * GRID, 4 * GRID))
    sides = rng.permutation([10, 30])
    lesion, decoy = (
        np.hypot(rows - rng.uniform(9, 31), columns - side) < rng.uniform(5, 8) for side in sides
    )
    tokens = rng.normal(0, 0.5, (GRID, GRID, 8))
    for component, own in enumerate((lesion, decoy)):
        tokens[..., component] += 4 * own.reshape(GRID, 4, GRID, 4).mean(axis=(1, 3))
    # The first probe sees only a lesion's core, and in a quarter of the series it prefers the decoy.
    marked = decoy if first == "decoy" or seed % 4 == 3 else lesion
    logits = np.where(ndimage.binary_erosion(marked, iterations=2), 0 if marked is lesion else -1, -6.0)
    pixels = 0.5 - 0.3 * (lesion | decoy) + rng.normal(0, 0.03, lesion.shape)
    tokens, pixels, logits, target = (
        torch.tensor(own[None]).half() for own in (tokens, pixels, logits, lesion)
    )
    seen = torch.ones(1, GRID, GRID, dtype=torch.bool)
    return Labelled(
        Features(tokens, seen, pixels, torch.zeros(1, 2, 4 * GRID, 4 * GRID), logits, (0, 0, 1), True, 0.1),
        target,
    )


def healthy(seed):
    """Only the decoy is left, and the first probe marks that faintly."""
    features, target = series(seed, "decoy")
    tokens = features.tokens.clone()
    tokens[..., 0] -= 4 * torch.nn.functional.avg_pool2d(target, 4)
    return Labelled(replace(features, tokens=tokens), torch.zeros_like(target))


def fit_head(pool, labelled, first, settings=SETTINGS):
    unlabelled = [Unlabelled(features, None) for features in pool]
    return fitting.fit_head(unlabelled, labelled, first and Head(None, first), UNTRAINED, None, settings)


def dice(head, first="lesion"):
    """On series that no test fits on."""
    pairs = [series(seed, first) for seed in range(100, 112)]
    pairs = [(head.thresholds(head.cells(one.features)), one.target.numpy() > 0) for one in pairs]
    return np.mean([2 * (found & truth).sum() / (found.sum() + truth.sum()) for found, truth in pairs])


@pytest.mark.slow
def test_self_training_finds_lesions_that_the_first_probe_missed():
    first = Thresholds(0.2)
    pool = [series(seed).features for seed in range(16)]
    assert dice(Head(None, first)) < 0.55
    assert dice(fit_head(pool, [], first, SETTINGS)) > 0.7
    assert fit_head(pool, [], first, replace(SETTINGS, rounds=0)) == Head(None, first)


@pytest.mark.slow
def test_a_few_outlines_overrule_a_first_probe_that_finds_the_wrong_thing():
    pool = [series(seed, "decoy").features for seed in range(40)]
    labelled = [series(seed, "decoy") for seed in (50, 51, 52)]
    assert dice(fit_head(pool, labelled, Thresholds(0.2), SETTINGS), "decoy") > 0.8


@pytest.mark.slow
def test_heads_that_are_fitted_at_once_are_those_fitted_one_by_one():
    def fit(seed):
        return fit_decoder([([series(seed)], 1)], False, 12, seed).state_dict()

    before = torch.get_rng_state()
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(fit, range(4)))
    torch.testing.assert_close(together, list(map(fit, range(4))))
    assert torch.equal(before, torch.get_rng_state())


@pytest.mark.slow
def test_in_3d_outlines_correct_the_first_probe():
    settings = HeadSettings.of(DETECT, VOLUMES, corrects=True)
    head = fit_head([], [series(seed) for seed in range(8)], Thresholds(0.2), settings)
    assert dice(head) > 0.8
    features, target = series(103)
    first = features.to_maps(features.first.float().sigmoid())
    first[:, :, :4] = 0
    maps = head.maps(replace(features, maps=first))
    assert maps[features.to_maps(target) > 0.9].mean() > 0.8 and not maps[:, :, :4].any()


@pytest.mark.slow
def test_self_training_leaves_twenty_healthy_images_clean_beside_three_with_a_lesion():
    clean = [healthy(seed).features for seed in range(200, 220)]
    head = fit_head([*(series(seed).features for seed in range(3)), *clean], [], Thresholds(0.2))
    assert dice(head) > 0.7 and not any(head.thresholds(head.cells(one)).any() for one in clean)


def test_pseudo_labels_are_the_surest_of_the_clearest_lesions():
    pool = [Unlabelled(series(seed).features, None) for seed in range(8)]
    kept = pseudo_labels(Head(None, Thresholds(0.2, relative=True)), pool, None, labelled=False)
    assert len(kept) == 5 and {id(one.features) for one in kept} < {
        id(pool[seed][0]) for seed in (0, 1, 2, 4, 5, 6)
    }


def test_newtons_method_finds_the_logistic_regression_of_scikit_learn():
    cells = [UNTRAINED.draw(series(seed), 400, 0) for seed in range(4)]
    terms, target, weights = (torch.cat(part).numpy() for part in zip(*cells, strict=True))
    theirs = LogisticRegression(C=weights.sum() ** 0.5 / 0.01, tol=1e-8, max_iter=1000)
    theirs.fit(terms[:, :-1], target, weights / (weights @ target))
    expected = np.r_[theirs.coef_[0], theirs.intercept_]
    for start in (
        UNTRAINED,
        replace(UNTRAINED, weights=torch.randn(len(expected), generator=torch.Generator())),
    ):
        np.testing.assert_allclose(start.refitted(cells).weights, expected, atol=0.05)


def test_drawn_cells_stand_for_the_whole_slice_and_score_as_it_does():
    one, head = series(5), fitting.fit_linear(UNTRAINED, [series(0)], 0)
    terms, target, weights = head.draw(one, 4000, 0)
    assert target.mean() > 2 * one.target.mean()
    found = [weights.sum(), weights @ target, weights @ (terms @ head.weights).sigmoid()]
    np.testing.assert_allclose(
        found, [1, one.target.mean(), head.logits(one.features).sigmoid().mean()], 0.03
    )


@pytest.mark.slow
def test_small_lesions_are_kept_where_the_labelled_patients_have_many():
    one = series(0)
    target = one.target.clone()
    target[0, 0, 0] = target[0, 39, 39] = 1
    settings = replace(SETTINGS, steps=10)
    assert fit_head([], [one._replace(target=target)], None, settings).thresholds.keep == 0
    assert fit_head([], [one], None, settings).thresholds.keep == 0.1


def test_one_huge_lesion_among_the_examples_does_not_widen_every_outline():
    features, target = series(0)
    tokens = features.tokens.clone()
    tokens[..., 0] = 0.7  # It is faint, and covers nearly all of its picture.
    examples = [
        Labelled(replace(features, tokens=tokens), torch.ones_like(target)),
        *map(series, range(1, 5)),
    ]
    head = fitting.linear_head(UNTRAINED, [], examples, SETTINGS)
    by_area = UNTRAINED.refitted([UNTRAINED.draw(one, 400, 0) for one in examples])
    assert dice(head) > 0.85 and dice(replace(head, decoder=by_area)) < 0.75


@pytest.mark.slow
def test_one_healthy_example_that_looks_ill_does_not_hide_half_of_the_lesions():
    examples = [series(seed) for seed in range(15)]
    twin = series(99)
    twin = Labelled(replace(twin.features, tokens=1.5 * twin.features.tokens), torch.zeros_like(twin.target))
    head = linear_head(UNTRAINED, [], [*examples, twin], SETTINGS)
    found = [head.thresholds(head.cells(series(seed).features)).any() for seed in range(100, 130)]
    assert head.knows_healthy and np.mean(found) > 0.8


def test_a_confluent_lesion_does_not_hide_the_small_ones_of_a_volume():
    def volume(seed):
        """One lesion of 960 cells, and nine of 4 that look unlike it."""
        rng = np.random.default_rng(seed)
        tokens, patches = rng.normal(0, 0.2, (5, GRID, GRID, 8)), np.zeros((5, GRID, GRID))
        tokens[0, :6, :, 0], patches[0, :6] = 4, 1
        tokens[2, 1::3, 1::4, 1] = 2
        target = np.kron(patches, np.ones((4, 4)))
        target[2] = np.kron(tokens[2, ..., 1] == 2, np.pad(np.ones((2, 2)), 1))
        seen, grey = torch.ones(5, GRID, GRID, dtype=torch.bool), torch.zeros(target.shape)
        hues = torch.zeros(5, 2, *target.shape[1:])
        features = Features(torch.tensor(tokens).half(), seen, grey, hues, grey, (0, 0, 1), False, 0)
        return Labelled(features, torch.tensor(target).half())

    new, labelled = volume(2), [volume(0), volume(1)]
    by_cells, head = Head(fitting.fit_linear(UNTRAINED, labelled, 0)), fit_head([], labelled, None)
    small = 2, slice(5, None, 12), slice(5, None, 16)
    outline = head.thresholds(head.cells(new.features))
    assert outline[small].all() and outline[0, :20].all() and not outline[[1, 3, 4]].any()
    assert not (by_cells.cells(new.features)[small] > 0.2).any()


def test_a_relative_level_follows_the_peak_and_a_rival_must_come_near_it():
    values = np.array([0.4, 0.15, 0, 0.35, 0, 0.2])
    rule = Thresholds(0.3, rival=0.8, relative=True)
    assert rule(values).tolist() == rule(2 * values).tolist() == [True, True, False, True, False, False]
    assert not rule._replace(peak=0.5)(values).any()


def test_a_part_is_as_strong_as_its_height_above_the_threshold_in_all_slices():
    values = np.zeros((3, 9, 9))
    values[:, 1, 1], values[1, 4:8, 4:8] = 1.0, 0.52
    np.testing.assert_array_equal(Thresholds(0.5, 0.5)(values), values == 1)
    np.testing.assert_array_equal(Thresholds(0.5, 0.2)(values), values > 0)


def test_a_canvas_that_is_not_the_whole_slice_maps_both_ways():
    features = replace(series(0).features, box=(0.25, 0.5, 0.5))
    maps = np.zeros((1, 256, 256), np.float32)
    maps[0, 96:128, 208:240] = 1
    cells = to_cells(maps, features.box, 40)
    expected = np.zeros((1, 40, 40))
    expected[0, 10:20, 25:35] = 1
    np.testing.assert_allclose(cells, expected, atol=0.01)
    assert ((features.to_maps(cells) > 0.5) != maps).sum() <= 4


def test_the_projection_keeps_the_leading_components():
    rng = np.random.default_rng(0)
    sources = rng.normal(size=(2000, 3))
    tokens = torch.tensor(sources @ rng.normal(size=(3, 200)) + rng.normal(size=(2000, 200))).half()
    projection = Projection.fit(tokens.view(2000, 2, 100))
    reduced = (projection.standardise(tokens) @ projection.axes).numpy()
    assert reduced.shape == (2000, 128) and reduced.std() == pytest.approx(1, abs=0.02)
    assert (np.linalg.lstsq(reduced[:, :3], sources)[1] / 2000).max() < 0.03


def test_heads_are_stored_whole_and_always_as_the_same_bytes(tmp_path):
    heads = {"0": Head(Decoder(8).eval(), Thresholds(0.3, 0.1), 0.7), "1": Head(None, Thresholds(0.2))}
    heads["2"] = Head(
        fitting.fit_linear(UNTRAINED, [series(0)], 0), Thresholds(0.3, 0, 0.2, 0.8, True), 0, 0.2, True
    )
    for name in "ab":
        save_heads(tmp_path / name, heads, {"007": 1})
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    again, fold_of = open_heads(tmp_path / "a")
    assert (again["1"], again["0"].thresholds, again["0"].blend, fold_of) == (
        heads["1"],
        Thresholds(0.3, 0.1),
        0.7,
        {"007": 1},
    )
    assert replace(again["2"], decoder=None) == replace(heads["2"], decoder=None)
    for name in "02":
        np.testing.assert_array_equal(*(own[name].cells(series(0).features) for own in (again, heads)))
    save_file({}, tmp_path / "new", {"about": json.dumps({"format_version": 3})})
    with pytest.raises(InputError, match="Upgrade"):
        open_heads(tmp_path / "new")


def test_the_suggested_patients_are_the_most_doubtful_who_have_no_label():
    table = pd.DataFrame(
        {"patient": list("aabcdefgh"), "confidence": [0.9, 0.2, 0.1, 0.3, None, 0.8, 0.7, 0.6, 0.5]}
    )
    found = suggest(table.assign(series=range(9), series_uid=""), {"b"})
    assert found[["rank", "patient", "series"]].to_numpy().T.tolist() == [
        [1, 2, 3, 4, 5],
        list("achgf"),
        [1, 3, 8, 7, 6],
    ]
