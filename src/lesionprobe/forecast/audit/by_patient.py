"""The audit of Cancer JEPA on a cohort. The unit is the patient, however many courses each has."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from lesionprobe.forecast.audit.cancer_jepa import MODELS, CancerJepaAudit
from lesionprobe.forecast.audit.conditions import stacked
from lesionprobe.forecast.audit.contrasts import Audit, summarise
from lesionprobe.forecast.audit.donors import donated_courses, draw_donors, mean_by_patient
from lesionprobe.forecast.audit.sizes import log_sizes, plain_forecasts
from lesionprobe.forecast.cohort import REGIONS, Cohort
from lesionprobe.forecast.model.baseline import Baseline
from lesionprobe.forecast.model.network import Correction
from lesionprobe.forecast.model.size_readout import SizeReadout

Fitted = tuple[Baseline, Correction, Cohort]  # with the cohort that both were fitted on
SIZE = "size"


def audit_patients(
    models: Iterable[Fitted],
    cohort: Cohort,
    patterns: np.ndarray,
    settings: Mapping[str, Any],
    seed: int,
    folds: np.ndarray | None = None,
    device: str = "auto",
) -> dict[str, Audit]:
    """By model, and as `SIZE` that of the lesion's size if later masks give any.

    A donor is another patient of the same fold and stratum. Prior is of that stratum's training patients.
    A patient's losses are the means over their courses.

    Args:
        models: one for each fold, which has not seen it.
        settings: the config's `forecast.audit`.
        folds: (rows,) each one's fold, or None for a single model that has seen nobody of the `cohort`.
    """
    owners, fold_of = cohort.owners, np.zeros(len(cohort), int) if folds is None else folds
    firsts = np.unique(owners, return_index=True)[1]
    groups = list(zip(cohort.strata[firsts].tolist(), fold_of[firsts].tolist(), strict=True))
    donors = draw_donors(len(firsts), settings["permutations"], seed, groups)
    donated, found = donated_courses(owners, donors), dict[int, dict[str, dict[str, np.ndarray]]]()
    for fold, (baseline, correction, train) in enumerate(models):
        assert not set(train.patients) & set(cohort.patients[fold_of == fold])
        for stratum in np.unique(cohort.strata[fold_of == fold]).tolist():
            rows, reference = (
                np.flatnonzero((fold_of == fold) & (cohort.strata == stratum)),
                train.of_stratum(stratum),
            )
            auditor = CancerJepaAudit(
                baseline,
                correction,
                own := cohort.take(rows),
                reference.history,
                patterns,
                settings["average"],
                device,
            )
            losses = auditor.losses(np.searchsorted(rows, donated[rows]))
            losses[SIZE] = _size_losses(auditor, own, train, reference)
            for place, row in enumerate(rows.tolist()):
                found[row] = {
                    model: {name: one[place] for name, one in by.items()} for model, by in losses.items()
                }
    audits = {}
    for model in (*MODELS, SIZE):
        if losses_of := stacked([found[row][model] for row in range(len(cohort))]):
            audits[model] = summarise(
                {condition: mean_by_patient(values, owners) for condition, values in losses_of.items()},
                donors,
                cohort.patients[firsts].tolist(),
                ["core"] if model == SIZE else REGIONS,
                settings["interval"],
                settings["resamples"],
                seed,
                references=[name for name in losses_of if name != "M"] if model == SIZE else (),
                strata=cohort.strata[firsts] if any(cohort.strata) else None,
                folds=None if folds is None else folds[firsts],
            )
    return audits


def _size_losses(
    auditor: CancerJepaAudit, cohort: Cohort, train: Cohort, reference: Cohort
) -> dict[str, np.ndarray]:
    """(rows, 1): the error of the third size's logarithm. It is NaN for a course that lacks a later mask."""
    known, others = (np.isfinite(one.sizes).all(axis=1) for one in (cohort, reference))
    if not (known.any() and others.any()):
        return {}
    readout, sizes = SizeReadout(train), cohort.sizes[known]
    growth = [
        readout.growth(cohort.history[row, 1], auditor.forecast(row), cohort.regions[row])
        for row in np.flatnonzero(known).tolist()
    ]
    plain = plain_forecasts(sizes, cohort.days[known], reference.sizes[others], reference.days[others])
    losses = {}
    for name, forecast in {"M": plain["unchanged"] * growth, **plain}.items():
        logs = log_sizes(np.column_stack([sizes, forecast]))
        losses[name] = np.full((len(cohort), 1), np.nan)
        losses[name][known, 0] = np.abs(logs[:, 3] - logs[:, 2])
    return losses
