"""The audit on forecasters whose behaviour is known."""

import re

import numpy as np
import pandas as pd
import pytest
from workdir import ROOT

from lesionprobe import p3_audit
from lesionprobe.base.errors import InputError
from lesionprobe.forecast.audit.contrasts import summarise
from lesionprobe.forecast.audit.donors import draw_donors

NOISE = np.random.default_rng(1)
PAST, LATER = NOISE.normal(size=(2, 8, 2, 4, 5))
INSIDE, RATE = NOISE.random((8, 4, 5)) < 0.5, NOISE.uniform(1, 2, 8)


def small(predict=lambda past, place, rate: past * place * rate, **changed):
    given = {"history": PAST, "support": INSIDE, "context": RATE, "target": LATER, "regions": INSIDE}
    return p3_audit(predict, **given | {"reference_history": PAST[:3] + 1} | changed, permutations=4)


def audit(predict, signal=1.0, count=60, **options):
    """The future is `signal` times the history inside the patient's own support, plus noise."""
    rng = np.random.default_rng(0)
    history, reference, noise = rng.normal(size=(3, count, 4, 20))
    support = rng.random((count, 20)) < 0.5
    target = signal * history * support[:, None] + noise
    found = p3_audit(
        predict,
        history,
        support,
        [None] * count,
        target,
        reference,
        permutations=8,
        resamples=2000,
        **options,
    )
    return found.contrasts.set_index("contrast"), found


def test_ignoring_history_gives_patient_and_prior_of_zero():
    table, found = audit(
        lambda history, support, context: np.float32(0.1) * support * np.ones((4, 1), np.float32)
    )
    assert (table.loc[["patient", "prior", "interaction"], ["estimate", "ci_low", "ci_high"]] == 0).all(
        axis=None
    )
    assert found.verdict().startswith("No beneficial use of the patient's history")


def test_ignoring_support_gives_place_of_zero():
    table, found = audit(lambda history, support, context: history / 2)
    assert table.loc["place", ["estimate", "ci_low", "ci_high"]].tolist() == [0, 0, 0]
    assert table.estimate["joint"] == table.estimate["patient"] > 0
    assert "No benefit from the supplied location" in found.verdict()


def test_real_signal_gives_patient_and_prior_above_zero():
    table, found = audit(lambda history, support, context: history * support, baseline=np.zeros((60, 4, 20)))
    assert (table.ci_low[["patient", "prior", "place", "anchor"]] > 0).all()
    # Half of the tokens are inside, and there the error's deviation goes from 1 to √3, or to √2.
    expected = np.sqrt(2 / np.pi) * (np.sqrt([3, 2]) - 1) / 2
    assert table.estimate[["patient", "anchor"]].tolist() == pytest.approx(expected, abs=0.02)
    assert "has patient-specific value" in found.verdict()


def test_leaning_too_hard_on_a_weak_signal_gives_patient_but_not_prior():
    table, found = audit(lambda history, support, context: history * support, signal=0.25)
    assert table.ci_low["patient"] > 0 > table.ci_high["prior"]
    assert "beneficially used, but the population-average forecast is better" in found.verdict()


def test_every_loss_of_a_case_worked_by_hand():
    found = p3_audit(
        lambda history, support, context: np.array([[history * support + context, 0]]),
        history=[1, 2],
        support=[10, 100],
        context=[0, 1],
        target=[[[10, 7]], [[200, 7]]],
        reference_history=[0, 4],
        regions={"first": [[1, 0], [1, 0]], "second": [[0, 0], [0, 2]]},
        patients=["a", "b"],
    )
    losses = found.losses.query("region == 'first'").groupby("condition").loss.agg(list).to_dict()
    # Averaging the losses for Prior, and not the predictions, would give 20 and 200.
    assert losses == {"M": [0, 1], "H": [10, 99], "L": [90, 179], "B": [190, 189], "prior": [10, 1]}
    first, second = (rows.set_index("contrast") for _, rows in found.contrasts.groupby("region"))
    assert first.estimate.to_dict() == {
        "patient": 54,
        "place": 134,
        "joint": 189,
        "interaction": -1,
        "prior": 5,
    }
    assert set(second.n) == {1} and second.ci_low.isna().all()


def in_place(past, place, context):
    context["rate"] *= 2
    past *= place * context["rate"] / 2
    place[:] = False
    return past


@pytest.mark.parametrize(
    "changed",
    [
        {"context": pd.Series(RATE, range(8)[::-1]), "history": pd.Series(list(PAST), list("hgfedcba"))},
        {"predict": in_place, "context": pd.DataFrame({"rate": RATE}, range(8)[::-1])},
        {"predict": in_place, "context": [{"rate": rate} for rate in RATE]},
        {
            "predict": lambda past, place, rate: np.moveaxis(past * place * rate, 0, -1),
            "target": np.moveaxis(LATER, 1, -1),
        },
        {
            name: np.repeat(values, 3, axis=0)
            for name, values in zip(
                ("history", "support", "context", "target", "regions", "patients"),
                (PAST, INSIDE, RATE, LATER, INSIDE, range(8)),
                strict=True,
            )
        },
    ],
)
def test_other_forms_of_the_same_patients_give_the_same_audit(changed):
    before, expected = PAST.copy(), small()
    found = small(**changed)
    pd.testing.assert_frame_equal(found.contrasts, expected.contrasts)
    pd.testing.assert_frame_equal(found.losses, expected.losses)
    np.testing.assert_array_equal(PAST, before)


def test_a_target_may_be_a_number_or_lack_channels():
    one = p3_audit(lambda past, *_: past, RATE, None, None, RATE + 0.25, RATE)
    assert one.losses.query("condition == 'M'").loss.tolist() == pytest.approx([0.25] * 8)
    grey = small(lambda past, *_: past[0], target=LATER[:, 0]).losses.query("condition == 'M'").loss
    errors = np.abs(PAST - LATER)[:, 0]
    assert grey.tolist() == pytest.approx([errors[row][INSIDE[row]].mean() for row in range(8)])


def test_a_row_that_is_repeated_under_another_id_is_refused():
    with pytest.raises(InputError, match="Rows 2 and 7 have the same target"):
        small(target=LATER[[0, 1, 2, 3, 4, 5, 6, 2]])


@pytest.mark.parametrize("interval", ["donors", "paper"])
def test_an_interval_rests_on_the_patients_who_have_the_region(interval):
    matched = np.r_[0, 0, 0, [np.nan] * 37][:, None]
    gains = np.r_[1, 2, 3, [0] * 37][:, None]
    losses = {"M": matched, "H": np.repeat((matched + gains)[:, None], 4, axis=1), "prior": matched + gains}
    table = summarise(losses, draw_donors(40, 4, 0), range(40), ["rare"], interval).contrasts
    # Student's t is 4.303 at two degrees of freedom, and 39/38 is the jackknife's factor for donors.
    assert (table.ci_high - 2).tolist() == pytest.approx(4.303 / 3**0.5 * np.array([39 / 38, 1]), abs=1e-3)


def test_a_verdict_names_its_region_and_patients_and_that_anatomy_persists():
    rng = np.random.default_rng(0)
    last = rng.normal(size=(12, 1, 30))
    regions = {
        name: np.ones((12, 30)) * (np.arange(12) < n)[:, None] for name, n in {"bed": 9, "new": 1}.items()
    }
    future = last + 0.1 * rng.normal(size=last.shape)
    found = p3_audit(lambda past, *_: past, last, None, None, future, last[::-1] / 2, regions=regions)
    assert re.search(
        "patient-specific value[^.]* anatomy that persists.*`bed`, in 9 patients", found.verdict()
    )
    assert found.verdict("new").startswith("Nothing can be said of the region `new`")
    with pytest.raises(InputError, match="no region 'Bed'"):
        found.verdict("Bed")


@pytest.mark.parametrize("count", [2, 3, 87])
def test_no_patient_is_their_own_donor(count):
    donors = draw_donors(count, 32, seed=count)
    assert (donors != np.arange(count)[:, None]).all()
    assert (np.sort(donors, axis=0) == np.arange(count)[:, None]).all()


@pytest.mark.parametrize(("count", "uneven"), [(87, 0.0), (87, 0.6), (30, 0.3)])
@pytest.mark.slow
def test_without_information_the_patient_interval_excludes_zero_at_most_one_time_in_twenty(count, uneven):
    """The forecast is the history, which is noise. If `uneven`, some histories mislead more than others."""
    rng, excluded = np.random.default_rng(0), {"donors": [], "paper": []}
    for cohort in range(600):
        history, target = rng.normal(size=(2, count, 12)) * rng.lognormal(0, uneven, (2, count, 1))
        donors = draw_donors(count, 32, cohort)
        losses = {
            "M": np.abs(history - target).mean(axis=-1),
            "H": np.abs(history[donors] - target[:, None]).mean(axis=-1),
        }
        losses = {name: values[..., None] for name, values in losses.items()}
        for interval, outcomes in excluded.items():
            row = summarise(losses, donors, range(count), ["all"], interval, 500).contrasts.iloc[0]
            outcomes.append(not row.ci_low <= 0 <= row.ci_high)
    assert 0.015 <= np.mean(excluded["donors"]) <= 0.06
    assert np.mean(excluded["paper"]) < np.mean(excluded["donors"])


@pytest.mark.parametrize(
    ("predict", "options", "cause"),
    [
        (lambda history, support, context: history[0], {}, r"shape \(20,\) and not \(4, 20\)"),
        (lambda history, support, context: history * np.nan, {}, "not finite"),
        (lambda history, support, context: history, {"patients": ["a"]}, "patients has 1 patients"),
        (lambda history, support, context: history + NOISE.normal(size=(4, 20)), {}, "predict is random"),
        (lambda history, support, context: history, {"patients": [None, *range(59)]}, "missing id"),
        (
            lambda history, support, context: history,
            {"regions": {"core": np.ones((60, 4))}},
            "region weights",
        ),
    ],
)
def test_a_mistake_names_itself(predict, options, cause):
    with pytest.raises(InputError, match=cause):
        audit(predict, **options)


def test_the_example_in_the_docs_prints_what_the_docs_say(capsys):
    page = (ROOT / "docs/guides/forecast.md").read_text(encoding="utf-8")
    exec(re.search(r"```python\n(.*?)```", page, re.S)[1], {})
    assert " ".join(capsys.readouterr().out.split()) in " ".join(page.split())
