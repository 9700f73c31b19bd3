"""How often the contrast `change` lies above 0 in simulated cohorts, with five folds.

The cohorts are those of `tests/latent_phantom.py`. The forecaster is a least-squares weighing of the two
visits or, with `--jepa`, a small Cancer JEPA without occlusion.

A second table gives how often an interval holds the mean of its contrast over all the cohorts of its case.
"""

import argparse
import sys
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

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


def audited(case: tuple[float, ...], patients: int, seed: int, jepa: bool) -> pd.DataFrame:
    found = (jepa_audit if jepa else linear_audit)(changing_cohort(patients, seed, *case))
    return found.assign(case=str(case), patients=patients)


def coverage(found: pd.DataFrame) -> pd.DataFrame:
    """By contrast: as the audit gives its intervals, and as they would be without the folds' widening."""
    error = found.groupby(["case", "patients", "contrast"]).estimate.transform("mean") - found.estimate
    covered = {
        name: error.between(
            (found.ci_low - found.estimate) / factor, (found.ci_high - found.estimate) / factor
        )
        for name, factor in (("widened", 1), ("plain", np.sqrt(1 + 5 / 4)))
    }
    return pd.DataFrame(covered).groupby(found.contrast).mean()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cohorts", type=int, default=100)
    parser.add_argument("--cases", type=int, nargs="+", default=range(len(CASES)), help="places in CASES")
    parser.add_argument("--jepa", action="store_true")
    options = parser.parse_args()
    runs = product([CASES[place] for place in options.cases], (30, 55), range(options.cohorts))
    found = pd.concat(Parallel(-1)(delayed(audited)(*run, options.jepa) for run in runs), ignore_index=True)
    change = found[found.contrast == "change"]
    print(f"Of {options.cohorts} cohorts, by the noise, the first change and the share that goes on:")
    print((change.ci_low > 0).groupby([change.case, change.patients], sort=False).sum().unstack())
    print(coverage(found).round(3))
