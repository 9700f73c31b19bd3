"""The patients that a contrast needs, against published tables and against the audit itself."""

import numpy as np
import pytest

from lesionprobe.forecast.audit.contrasts import summarise
from lesionprobe.forecast.audit.donors import draw_donors
from lesionprobe.forecast.audit.power import patients_needed


def test_the_counts_are_those_of_the_paired_t_test():
    assert [patients_needed(size) for size in (0.2, 0.5, 0.8, 40)] == [199, 34, 15, 3]
    assert np.isnan([patients_needed(size) for size in (0, -1, np.nan, 1e-5)]).all()


def audit_of(count, rng, seed=0):
    """A history misleads others by its own amount, so the Patient contrast has donor effects."""
    donors = draw_donors(count, 8, seed)
    matched, misleading, gain = 10 + rng.normal(size=(3, count)) * [[1], [0.8], [0.6]]
    swapped = (matched + gain)[:, None] + misleading[donors] - 19.5
    losses = {"M": matched, "H": swapped, "prior": matched + rng.normal(0.5, 1, count)}
    return summarise({name: one[..., None] for name, one in losses.items()}, donors, range(count), ["core"])


@pytest.mark.slow
def test_a_study_of_the_planned_size_finds_the_effect_four_times_in_five():
    rng = np.random.default_rng(0)
    planned = audit_of(5000, rng).power().query("observed").set_index("contrast")
    assert planned.patients.tolist() == pytest.approx([34, 34], abs=4)
    assert (planned.patients_low <= planned.patients).all() and (
        planned.patients <= planned.patients_high
    ).all()
    found = [(audit_of(34, rng, seed).contrasts.ci_low > 0).to_numpy() for seed in range(400)]
    assert np.mean(found, axis=0) == pytest.approx([0.8, 0.8], abs=0.06)


def test_a_small_pilot_gives_a_wide_range():
    table = audit_of(8, np.random.default_rng(0)).power().query("contrast == 'prior' & size == 0.2")
    # With 7 degrees of freedom a variance is known within factors of 0.44 and 4.1.
    assert table[["patients_low", "patients", "patients_high"]].iloc[0].tolist() == pytest.approx(
        [88, 199, 815], abs=2
    )
