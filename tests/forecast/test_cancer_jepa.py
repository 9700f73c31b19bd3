from dataclasses import replace

import numpy as np
import pytest
import torch
from latent_phantom import CHANNELS, latent_cohort

from lesionprobe import p3_audit
from lesionprobe.forecast.audit.cancer_jepa import CancerJepaAudit
from lesionprobe.forecast.audit.contrasts import summarise
from lesionprobe.forecast.audit.donors import draw_donors
from lesionprobe.forecast.cohort import REGIONS
from lesionprobe.forecast.model import training
from lesionprobe.forecast.model.baseline import BaselineSettings, fit_baseline
from lesionprobe.forecast.model.network import Correction, gated, horizon_scale
from lesionprobe.forecast.model.occlusion import fixed_patterns
from lesionprobe.forecast.model.training import (
    TrainingSettings,
    load_correction,
    occluded_loss,
    save_correction,
    train_correction,
)
from lesionprobe.forecast.stores import open_baseline, save_baseline

SMALL = TrainingSettings(width=24, blocks=2, epochs=2, learning_rate=3e-3)
PATTERNS = fixed_patterns(SMALL.shares, 1, seed=0)
TRAIN = latent_cohort(15, seed=1)


def tensors(*arrays):
    return [torch.tensor(values).float() for values in arrays]


@pytest.fixture(scope="module")
def fitted():
    baseline, held_out = fit_baseline(TRAIN, BaselineSettings(), seed=0)
    return (
        baseline,
        held_out,
        train_correction(TRAIN, held_out, replace(SMALL, blocks=4), seed=0, device="cpu"),
    )


def test_patterns_hide_their_share():
    assert PATTERNS.sum(axis=(1, 2, 3)).tolist() == [172, 214, 257, 300, 343]
    assert horizon_scale(torch.tensor([0, 180, 1e6])).tolist() == pytest.approx([0, 1, 3])


def test_the_forecast_is_the_baseline_bit_for_bit_outside_the_core_and_before_training(fitted):
    history, support, context, baseline = tensors(TRAIN.history, TRAIN.support, TRAIN.context, fitted[1])
    inputs = history, support, context, torch.tensor(PATTERNS[:1])
    changed = gated(baseline, support[:, 0], fitted[2](*inputs)).view(torch.int32) != baseline.view(
        torch.int32
    )
    assert torch.equal(changed.any(dim=1), support[:, 0] > 0)
    assert not Correction(CHANNELS, 2)(*inputs).any()


def test_hidden_tokens_cannot_affect_the_output_and_visible_ones_do(fitted):
    history, support, context = tensors(TRAIN.history, TRAIN.support, TRAIN.context)
    hidden = torch.tensor(PATTERNS[1:2])
    usual = fitted[2](history, support, context, hidden)
    assert torch.equal(fitted[2](history.masked_fill(hidden, torch.nan), support, context, hidden), usual)
    assert not torch.allclose(fitted[2](history.masked_fill(~hidden, 5), support, context, hidden), usual)


def test_with_nothing_hidden_the_whole_core_is_learnt_from(fitted):
    model = train_correction(TRAIN, fitted[1], replace(SMALL, shares=[0], epochs=3), seed=0, device="cpu")
    history, support, context, target, baseline = tensors(
        TRAIN.history, TRAIN.support, TRAIN.context, TRAIN.target, fitted[1]
    )
    nothing = torch.tensor(fixed_patterns([0], len(TRAIN), seed=0))
    forecast = gated(baseline, support[:, 0], model(history, support, context, nothing))
    assert not nothing.any() and not model.mask_token.any()
    assert occluded_loss(forecast, target, support[:, 0]) < occluded_loss(baseline, target, support[:, 0])


def test_the_loss_is_averaged_within_eligible_patients_first():
    errors, weights = torch.tensor([[0.5, 3], [2, 9], [7, 7]]), torch.tensor([[1, 3], [0.1, 0], [0, 0]])
    loss = occluded_loss(errors.view(3, 1, 2, 1, 1), torch.zeros(3, 1, 2, 1, 1), weights.view(3, 2, 1, 1))
    assert loss.item() == pytest.approx(((0.125 + 3 * 2.5) / 4 + 1.5) / 2)


def test_a_training_patients_baseline_does_not_depend_on_their_own_target(fitted):
    target = TRAIN.target.copy()
    target[3] += 5
    held_out = fit_baseline(replace(TRAIN, target=target), BaselineSettings(), seed=0)[1]
    np.testing.assert_array_equal(held_out[3], fitted[1][3])
    assert (held_out != fitted[1]).any(axis=(1, 2, 3, 4)).sum() == 12  # all outside that patient's fold


def test_the_baseline_finds_a_known_shrinkage_and_a_known_effect_of_the_horizon():
    cohort = latent_cohort(80, seed=2)
    drift = (cohort.context[:, 0, None, None, None, None] - 130) / 200
    cohort = replace(cohort, target=(0.6 * cohort.history[:, 1] + drift).astype(np.float16))
    baseline, _ = fit_baseline(cohort.take(slice(60)), BaselineSettings(components=4), seed=0)
    assert baseline.alpha == pytest.approx(0.6)
    for row in range(60, 80):
        forecast = baseline(cohort.history[row], cohort.support[row], cohort.context[row])
        assert np.abs(forecast - cohort.target[row])[:, cohort.regions[row, 1] == 0].mean() < 0.25 * 0.35


def test_what_is_saved_comes_back(fitted, tmp_path):
    save_baseline(*fitted[:2], tmp_path / "baseline")
    save_correction(fitted[2], tmp_path / "correction")
    patient = TRAIN.history[0], TRAIN.support[0], TRAIN.context[0]
    np.testing.assert_array_equal(open_baseline(tmp_path / "baseline")(*patient), fitted[0](*patient))
    torch.testing.assert_close(
        load_correction(tmp_path / "correction").state_dict(), fitted[2].state_dict(), rtol=0, atol=0
    )


def test_interrupted_training_resumes_to_the_same_weights(fitted, tmp_path, monkeypatch):
    def train(settings, checkpoint):
        return train_correction(TRAIN, fitted[1], settings, 0, checkpoint, "cpu").state_dict()

    whole, epoch, calls = train(SMALL, None), training._epoch, []

    def interrupted_once(*arguments):
        calls.append(None)
        if len(calls) == 2:
            raise KeyboardInterrupt
        return epoch(*arguments)

    monkeypatch.setattr(training, "_epoch", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        train(SMALL, tmp_path / "checkpoint")
    torch.testing.assert_close(train(SMALL, tmp_path / "checkpoint"), whole, rtol=0, atol=0)
    assert len(calls) == 3
    train(replace(SMALL, batch=5), tmp_path / "checkpoint")
    assert len(calls) == 5


@pytest.mark.parametrize("audited", ["correction", "baseline", "complete"])
@pytest.mark.slow
def test_the_fast_audit_equals_one_call_for_each_combination(fitted, audited):
    baseline, _, model = fitted
    cohort = latent_cohort(4, seed=3)
    cohort.regions[0, 0] = 0  # no core

    def predict(history, support, own):
        inputs = (cohort.history[own], cohort.support[own]) if audited == "correction" else (history, support)
        base = baseline(*inputs, cohort.context[own])
        batch = tensors(history[None], support[None], cohort.context[[own]])
        correction = model(*batch, torch.tensor(PATTERNS)).mean(dim=0).numpy()
        return base if audited == "baseline" else base + support[0] * correction

    regions = dict(zip(REGIONS, cohort.regions.swapaxes(0, 1), strict=True))
    plain = p3_audit(
        predict,
        cohort.history,
        cohort.support,
        range(4),
        cohort.target,
        TRAIN.history,
        regions=regions,
        permutations=3,
        change=True,
    )
    donors = draw_donors(4, 3, seed=0)
    losses = CancerJepaAudit(baseline, model, cohort, TRAIN.history, PATTERNS, device="cpu").losses(donors)
    both = plain.losses.merge(
        summarise(losses[audited], donors, range(4), REGIONS).losses, on=["patient", "region", "condition"]
    )
    assert len(both) == len(plain.losses) == (4 * 5 - 1) * 6
    still = both.condition == "still"  # p3_audit rounds those histories to the cohort's float16.
    np.testing.assert_allclose(both.loss_x[~still], both.loss_y[~still], rtol=1e-6)
    np.testing.assert_allclose(both.loss_x[still], both.loss_y[still], rtol=1e-3)


def test_averaging_errors_is_the_mean_of_one_pattern_audits(fitted):
    cohort, donors = latent_cohort(3, seed=3), draw_donors(3, 2, seed=0)

    def losses(patterns, average):
        return CancerJepaAudit(fitted[0], fitted[2], cohort, TRAIN.history, patterns, average, "cpu").losses(
            donors
        )["correction"]

    singly = [losses(pattern[None], "predictions") for pattern in PATTERNS]
    for condition, values in losses(PATTERNS, "errors").items():
        mean = np.mean([one[condition] for one in singly], axis=0)
        if condition == "still":  # All patterns share one mix, where each alone has its best.
            assert (values >= mean - 1e-4).all()
        else:
            np.testing.assert_allclose(values, mean, rtol=1e-6)


def trained_and_audited(**kind):
    train, cohort = latent_cohort(300, 4, **kind), latent_cohort(40, 5, **kind)
    baseline, held_out = fit_baseline(train, BaselineSettings(), seed=0)
    model = train_correction(train, held_out, replace(SMALL, epochs=5), seed=0, device="cpu")
    donors = draw_donors(40, 8, seed=0)
    losses = CancerJepaAudit(baseline, model, cohort, train.history[:30], PATTERNS, device="cpu").losses(
        donors
    )
    audits = {
        name: summarise(own, donors, range(40), REGIONS, resamples=2000) for name, own in losses.items()
    }
    return audits


@pytest.mark.slow
def test_with_a_learnable_personal_change_it_beats_its_baseline_in_the_core():
    audits = trained_and_audited(personal=True)
    core = audits["correction"].contrasts.query("region == 'core'").set_index("contrast")
    assert (core.ci_low[["anchor", "patient", "prior"]] > 0).all()
    assert "has patient-specific value" in audits["complete"].verdict()


@pytest.mark.slow
def test_with_a_future_drawn_afresh_no_audit_shows_patient_specific_value():
    for audit in trained_and_audited(personal=False, persistence=0).values():
        assert "has patient-specific value" not in audit.verdict()


@pytest.mark.slow
def test_with_only_the_core_drawn_afresh_the_complete_forecast_shows_none_there():
    """The correction alone may show some: it can use the history to undo what the baseline copies from it."""
    complete = trained_and_audited(personal=False)["complete"]
    assert "has patient-specific value" not in complete.verdict("core")
    assert "has patient-specific value" in complete.verdict("outside")
