"""What a trial needs: the contrast `change`, folds, strata, a loss of its own, and plain references."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from latent_phantom import changing_cohort, latent_cohort, linear_audit

from lesionprobe import InputError, p3_audit, plain_forecasts
from lesionprobe.forecast.audit.contrasts import summarise
from lesionprobe.forecast.audit.donors import draw_donors
from lesionprobe.forecast.folds import folds_of, training_set

RNG = np.random.default_rng(0)


def table(audit):
    return audit.contrasts.set_index("contrast")


@pytest.mark.slow
@pytest.mark.parametrize("count", [30, 55])
@pytest.mark.parametrize(
    ("case", "found"), [((0.2, 0, 0), 0), ((0.2, 0.2, 0), 0), ((0.05, 0.3, 0), 0), ((0.05, 0.3, 0.5), 20)]
)
def test_change_is_above_zero_only_where_a_first_change_goes_on(count, case, found):
    assert (
        sum(linear_audit(changing_cohort(count, seed, *case)).ci_low.item() > 0 for seed in range(20))
        == found
    )


@pytest.mark.parametrize("form", [np.array, tuple, torch.tensor])
def test_change_of_a_number_worked_by_hand(form):
    """The cohort's mean change is 1, so the first patient's still forecasts are 12 and 15."""
    history, reference = [form([10.0, 14.0]), form([20.0, 20.0])], [form([0.0, 2.0]), form([5.0, 5.0])]
    found = p3_audit(
        lambda past, *_: 2 * past[1] - past[0], history, None, None, [19, 21.5], reference, change=True
    )
    losses = found.losses.groupby("condition").loss.agg(list)
    assert losses["M"] == [1, 1.5] and losses["still"] == pytest.approx([4, 0], abs=0.01)
    assert "No gain from carrying" in found.verdict()


def test_a_history_that_tells_only_the_arm_is_not_personal_within_arms():
    arms = np.arange(120) % 2
    history, target = arms + RNG.normal(0, 0.1, (2, 120))
    given = (lambda past, *_: past, history[:60], None, None, target[:60], history[60:])
    assert "has patient-specific value" in p3_audit(*given).verdict()
    found = p3_audit(
        *given, strata=np.array(["placebo", "drug"])[arms[:60]], reference_strata=["placebo", "drug"] * 30
    )
    assert "No beneficial use" in found.verdict()
    each = found.strata.query("contrast == 'patient'")
    assert each.stratum.tolist() == ["drug", "placebo"] and each.n.tolist() == [30, 30]
    assert each.estimate.mean() == pytest.approx(table(found).estimate["patient"])
    with pytest.raises(InputError, match="No reference history is of the stratum '1'"):
        p3_audit(*given, strata=arms[:60], reference_strata=[0] * 60)


def test_a_users_loss_and_plain_references_on_volumes():
    days, rates = np.tile([0, 10, 30], (40, 1)), RNG.normal(0.02, 0.01, 40)
    sizes = RNG.uniform(5, 50, (40, 1)) * np.exp(rates[:, None] * days)
    plain = plain_forecasts(sizes[:20, :2], days[:20], sizes[20:], days[20:])
    np.testing.assert_allclose(plain["own_trend"], sizes[:20, 2])
    found = p3_audit(
        lambda past, *_: 1.5 * past[1],
        sizes[:20, :2],
        None,
        None,
        sizes[:20, 2],
        sizes[20:, :2],
        baseline=plain,
        loss=lambda forecast, target: np.log(forecast / target) ** 2,
    )
    own = np.mean((np.log(1.5) - 20 * rates[:20]) ** 2)
    assert table(found).estimate[["own_trend", "unchanged"]].tolist() == pytest.approx(
        [-own, np.mean((20 * rates[:20]) ** 2) - own]
    )
    with pytest.raises(InputError, match="The loss must be finite"):
        p3_audit(lambda past, *_: past, sizes, None, None, sizes, sizes, loss=lambda *_: np.nan)
    with pytest.raises(InputError, match="days must ascend"):
        plain_forecasts(sizes, days[:, ::-1], sizes, days)


def test_nobody_is_on_both_sides_of_a_fold_and_each_has_a_donor_of_their_stratum():
    patients = np.tile(np.arange(23), 2)
    cohort = replace(
        latent_cohort(46, 0), patients=patients.astype(str), strata=np.where(patients < 10, "a", "b")
    )
    folds = folds_of(cohort, 5, 0)
    for fold in range(5):
        trained = training_set(cohort, fold, 5, 0).patients
        assert sorted([*set(trained), *set(cohort.patients[folds == fold])]) == sorted(set(cohort.patients))
    groups = np.char.add(cohort.strata, folds.astype(str))[:23]
    assert (groups[draw_donors(23, 8, 0, groups.tolist())] == groups[:, None]).all()
    with pytest.raises(InputError, match="the stratum 'a' has only 10"):
        training_set(cohort, 0, 6, 0)


@pytest.mark.slow
def test_with_folds_an_interval_allows_for_the_shared_training():
    """Each fold's model is the others' mean, and its rival is the true mean. The expected gain is known."""
    count, folds, missed = 30, np.arange(30) % 5, {True: 0, False: 0}
    donors = draw_donors(count, 1, 0)
    for values in RNG.normal(size=(400, count)):
        fitted = np.array([values[folds != fold].mean() for fold in folds])
        losses = {"M": ((values - fitted) ** 2)[:, None], "anchor": (values**2)[:, None]}
        for allowed in missed:
            row = summarise(
                losses, donors, range(count), ["all"], folds=folds if allowed else None
            ).contrasts.iloc[0]
            missed[allowed] += not row.ci_low <= -1 / 24 <= row.ci_high
    assert missed[True] < missed[False] / 2
