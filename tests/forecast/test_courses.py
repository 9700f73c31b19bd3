"""Several courses of one patient count as one patient, in the folds and in the audit."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from latent_phantom import CHANNELS, latent_cohort

from lesionprobe.forecast.audit.by_patient import audit_patients
from lesionprobe.forecast.audit.donors import donated_courses, draw_donors
from lesionprobe.forecast.model.baseline import BaselineSettings, fit_baseline
from lesionprobe.forecast.model.network import Correction
from lesionprobe.forecast.model.occlusion import fixed_patterns

SETTINGS = {"permutations": 4, "interval": "donors", "resamples": 100, "average": "predictions"}


def test_a_held_out_baseline_has_seen_no_course_of_its_patient():
    cohort = replace(latent_cohort(36, 1), patients=np.tile(np.arange(12), 3).astype(str))
    target = cohort.target.copy()
    target[cohort.patients == "5"] += 3
    before, after = (
        fit_baseline(one, BaselineSettings(), 0)[1] for one in (cohort, replace(cohort, target=target))
    )
    moved = np.abs(before - after).max(axis=(1, 2, 3, 4)) > 0
    assert not moved[cohort.patients == "5"].any() and moved.sum() > 20


def test_a_donor_is_never_the_same_patient():
    owners = np.random.default_rng(0).permutation(np.repeat(np.arange(5), [1, 4, 2, 3, 4]))
    donors = draw_donors(5, 6, 0)
    np.testing.assert_array_equal(owners[donated_courses(owners, donors)], donors[owners])


@pytest.fixture(scope="module")
def audit():
    train = latent_cohort(40, 1)
    torch.manual_seed(0)
    model = Correction(CHANNELS, 2, width=8, blocks=1).requires_grad_(False)
    torch.nn.init.normal_(model.head.weight, std=0.1)
    fitted = fit_baseline(train, BaselineSettings(), 0)[0], model

    def run(cohort):
        models, patterns = [(*fitted, train.take(slice(4)))], fixed_patterns([0.5], 1, 0)
        return audit_patients(models, cohort, patterns, SETTINGS, 0, device="cpu")["complete"].contrasts

    return run


@pytest.mark.slow
def test_repeating_each_course_does_not_narrow_an_interval(audit):
    cohort = latent_cohort(6, 2)
    once, thrice = audit(cohort), audit(cohort.take(np.tile(np.arange(6), 3)))
    assert "response" not in set(once.contrast)
    assert (thrice.query("contrast == 'response'").estimate == 0).all()
    pd.testing.assert_frame_equal(thrice.query("contrast != 'response'").reset_index(drop=True), once)


def test_response_is_the_patient_contrast_within_a_patient(audit):
    cohort = latent_cohort(5, 2)
    pairs = [audit(cohort.take(np.array(rows))).query("contrast == 'patient'") for rows in ([0, 1], [2, 3])]
    found = audit(replace(cohort, patients=np.array(list("aabbc")))).query("contrast == 'response'")
    assert found.estimate.to_numpy() == pytest.approx(
        np.mean([one.estimate for one in pairs], axis=0), abs=1e-6
    )
    assert set(found.n) == {2}
