"""How often the contrast `change` lies above 0 in simulated cohorts, with five folds.

The cohorts are those of `tests/latent_phantom.py`. The forecaster is a least-squares weighing of the two
visits or, with `--jepa`, a small Cancer JEPA without occlusion.
"""

import argparse
import sys
from pathlib import Path

import pandas as pd

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from latent_phantom import changing_cohort, linear_audit

from lesionprobe.forecast.audit.by_patient import audit_patients
from lesionprobe.forecast.cohort import Cohort
from lesionprobe.forecast.folds import folds_of, training_set
from lesionprobe.forecast.model.baseline import BaselineSettings, fit_baseline
from lesionprobe.forecast.model.occlusion import fixed_patterns
from lesionprobe.forecast.model.training import TrainingSettings, train_correction
from lesionprobe.project.config import resolve_config

# The noise, the first change, and the share of it that goes on.
CASES = [(0.2, 0, 0), (0.2, 0.2, 0), (0.05, 0.3, 0), (0.05, 0.3, 0.5), (0.2, 0.3, 1), (0.2, 0.2, 1)]
SMALL = TrainingSettings(width=24, blocks=1, epochs=10, batch=8, learning_rate=1e-2, shares=[0])
AUDIT = resolve_config({})["forecast"]["audit"] | {"permutations": 1}


def jepa_audit(cohort: Cohort) -> pd.DataFrame:
    models = []
    for train in (training_set(cohort, fold, 5, 0) for fold in range(5)):
        baseline, held_out = fit_baseline(train, BaselineSettings(ranks=[4], penalties=[1, 10], folds=3), 0)
        models.append((baseline, train_correction(train, held_out, SMALL, 0, device="cpu"), train))
    audits = audit_patients(
        models, cohort, fixed_patterns([0], 1, 0, 1), AUDIT, 0, folds_of(cohort, 5, 0), "cpu"
    )
    return audits["complete"].contrasts.query("region == 'core'")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cohorts", type=int, default=400)
    parser.add_argument("--jepa", action="store_true")
    options = parser.parse_args()
    audit = jepa_audit if options.jepa else linear_audit
    print("| Noise | First change | Goes on | Above 0, of 30 patients | Of 55 |")
    for case in CASES:
        counts = [
            sum(
                audit(changing_cohort(count, seed, *case)).query("contrast == 'change'").ci_low.item() > 0
                for seed in range(options.cohorts)
            )
            for count in (30, 55)
        ]
        print(
            "|",
            " | ".join([*map(str, case), *(f"{count} of {options.cohorts}" for count in counts)]),
            "|",
            flush=True,
        )
