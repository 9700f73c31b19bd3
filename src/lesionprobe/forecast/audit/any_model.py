"""The audit of any forecaster, through its `predict` alone."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from lesionprobe.base.errors import InputError
from lesionprobe.base.given import as_array, as_items
from lesionprobe.base.jobs import progress
from lesionprobe.files.patient_ids import as_ids
from lesionprobe.forecast.audit.conditions import (
    CONTRASTS,
    POPULATION,
    STILL,
    Case,
    condition_losses,
    conditions_of,
    stacked,
)
from lesionprobe.forecast.audit.contrasts import Audit, region_means, summarise
from lesionprobe.forecast.audit.donors import donated_courses, draw_donors, mean_by_patient
from lesionprobe.forecast.audit.forecaster import forecasts, frozen, like
from lesionprobe.forecast.audit.still import still_histories, still_loss

PerPatient = Iterable[Any]  # or anything else that `as_items` takes

_UNSTEADY = 1e-3  # of the error. A GPU's sums may differ by less than this from call to call.
_LEAST_VALUES = 16  # Plainer targets, such as masks or counts, can be equal by chance.


def p3_audit(
    predict: Callable[[Any, Any, Any], Any],
    history: PerPatient,
    support: PerPatient | None,
    context: PerPatient | None,
    target: PerPatient,
    reference_history: PerPatient,
    *,
    regions: Mapping[str, PerPatient] | PerPatient | None = None,
    baseline: Mapping[str, PerPatient] | PerPatient | None = None,
    patients: PerPatient | None = None,
    strata: PerPatient | None = None,
    reference_strata: PerPatient | None = None,
    change: bool = False,
    loss: Callable[[np.ndarray, np.ndarray], Any] | None = None,
    permutations: int = 32,
    resamples: int = 10_000,
    interval: str = "donors",
    seed: int = 0,
    batch_size: int | None = None,
) -> Audit:
    """Does a forecaster use the patient's history and location, and does it beat the cohort's average?

    Every argument goes by position, whatever the index of a pandas column. A frame gives its rows.

    Args:
        predict: takes copies of one patient's history, support and context, and returns the whole forecast,
            gate included, in the shape of that patient's target. One that is random is refused. A torch
            module is run in evaluation mode and without gradients, and is left as it was.
        history, support, context: an item of any kind for each audited patient. The last two may be None. The
            context is never swapped, so whatever must stay the patient's own belongs in it.
        target: a number or an array for each patient. Any channels come first, or last if only that fits
            the regions.
        reference_history: the histories that Prior averages predictions over, usually the training set's.
        regions: each patient's weights, in the shape of the target without its channels, or several such by
            name. A patient whose weights are all 0 drops out of that region. The default is one, `all`.
        baseline: a forecast for each patient, which adds the `anchor` contrast. Or several such by name,
            as from `plain_forecasts`, which each add a contrast of that name.
        patients: ids. Rows with one id are one patient, whose losses are averaged and who never donates to
            themselves. Without them, each row is another patient's.
        strata, reference_strata: a name for each patient and for each reference history, such as the
            treatment arm. Donors and Prior are then of the patient's own, and `Audit.strata` has each one's.
        change: whether to add the contrast of that name. Each history must then be an array of two visits.
        loss: takes a forecast and its target, in place of the absolute error. It returns an array of their
            shape, which the regions weigh, or without regions one number.
        interval: `donors` allows for patients being both recipients and donors. `paper` resamples recipients,
            where a region has at least 20.
        batch_size: if given, `predict` takes and returns batches of up to this many, along a first axis. A
            module gets tensors on its own device. Tuples and dicts are batched item by item.

    Example:
        audit = p3_audit(model, history, support, context, future, training_history, batch_size=16)
    """
    count = len(target := as_items(target, "target"))

    def listed(given: Any, what: str) -> Any:
        if len(items := [None] * count if given is None else as_items(given, what)) != count:
            raise InputError(f"{what} has {len(items)} patients, and target has {count}.")
        return items

    history, support, context = map(listed, (history, support, context), ("history", "support", "context"))
    reference = as_items(reference_history, "reference_history")
    named = (
        dict(baseline) if isinstance(baseline, Mapping) else {} if baseline is None else {"anchor": baseline}
    )
    if taken := named.keys() & {*CONTRASTS, *conditions_of(0, [])} - {"anchor"}:
        raise InputError(
            f"The audit has its own use for the name {taken.pop()!r}. Give that baseline another."
        )
    anchors = {name: listed(items, "baseline") for name, items in named.items()}
    if not isinstance(regions, Mapping | pd.DataFrame):
        regions = {} if regions is None else {"region": regions}
    weighted = {name: listed(items, f"regions[{name!r}]") for name, items in regions.items()}
    given = listed(range(count) if patients is None else patients, "patients")
    owners, names = pd.factorize(np.array(as_ids(given, "patients"), object))
    if not len(reference) or permutations < 1:
        raise InputError("The audit needs at least one reference history and one permutation.")
    if batch_size is not None and batch_size < 1:
        raise InputError(f"batch_size must be 1 or more, not {batch_size}.")
    groups, peers = _strata(
        None if strata is None else listed(strata, "strata"), reference_strata, owners, len(reference)
    )
    donors = draw_donors(len(names), permutations, seed, groups)
    means = {
        name: np.mean([_visits(reference[row]) for row in rows], axis=0)
        for name, rows in peers.items()
        if change
    }
    donated = donated_courses(owners, donors).tolist()
    _check_copies(target, owners)

    def losses_of(own: int) -> dict[str, Any]:
        truth = as_array(target[own], f"The target of patient {own}").astype(float)
        weights, laid = _weights([items[own] for items in weighted.values()], truth, own)

        def checked(values: np.ndarray) -> np.ndarray:
            if values.squeeze().shape != truth.squeeze().shape or not np.isfinite(values).all():
                raise InputError(
                    f"A forecast for patient {own} is not finite, or has shape {values.shape} and not "
                    f"{truth.shape}."
                )
            return values.reshape(truth.shape)

        def predicted(cases: Iterable[tuple[Any, int]]) -> Iterator[np.ndarray]:
            given = ((past, support[place], context[own]) for past, place in cases)
            return map(checked, forecasts(predict, given, batch_size))

        def loss_of(forecast: np.ndarray) -> np.ndarray:
            errors = (
                np.abs(forecast - truth) if loss is None else _own_loss(loss, forecast, truth, bool(weighted))
            )
            return region_means(laid(errors), weights)

        if not weights.any():
            return {}
        conditions, stratum = conditions_of(own, donated[own]), groups[owners[own]]
        del conditions["L_own_gate"]  # Any gate is inside `predict`.
        swaps = {
            case: (history[case.history], case.support)
            for case in chain(*conditions.values())
            if isinstance(case.history, int)
        }
        matched, again = (next(predicted(swaps.values())) for _ in range(2))
        _check_steady(matched, again, truth)
        found = dict(zip(swaps, map(loss_of, predicted(swaps.values())), strict=True))
        total = sum(predicted((reference[row], own) for row in peers[stratum]))
        found[Case(POPULATION, own, own)] = loss_of(np.asarray(total) / len(peers[stratum]))
        if change:
            stills = still_histories(_visits(history[own]), means[stratum])
            first, latest = predicted((like(one, history[own]), own) for one in stills)
            found[Case(STILL, own, own)] = still_loss(first, latest, matched, loss_of)
        else:
            del conditions["still"]
        others = {
            name: as_array(items[own], f"The baseline of patient {own}") for name, items in anchors.items()
        }
        return condition_losses(conditions, found) | {
            name: loss_of(checked(one)) for name, one in others.items()
        }

    with frozen(predict):
        found = [losses_of(own) for own in progress(range(count), "auditing patients")]
    if not (losses := {name: mean_by_patient(values, owners) for name, values in stacked(found).items()}):
        raise InputError("The weights of all regions are 0 for every patient.")
    spelled = [given[row] for row in np.unique(owners, return_index=True)[1].tolist()]
    spelled = [name.item() if hasattr(name, "shape") else name for name in spelled]
    further: dict[str, Any] = {
        "references": [name for name in anchors if name != "anchor"],
        "strata": None if strata is None else np.array(groups),
    }
    return summarise(losses, donors, spelled, list(weighted or ["all"]), interval, resamples, seed, **further)


def _strata(
    strata: Any, reference_strata: Any, owners: np.ndarray, references: int
) -> tuple[list[str], dict[str, list[int]]]:
    """Each patient's stratum, and the reference histories of each. Without any, all are in one."""
    if strata is None and reference_strata is None:
        return [""] * (owners.max() + 1), {"": list(range(references))}
    if (
        strata is None
        or reference_strata is None
        or len(theirs := as_items(reference_strata, "reference_strata")) != references
    ):
        raise InputError("`strata` needs `reference_strata`, with a name for each reference history.")
    names = as_ids([*strata, *theirs], "strata")
    pairs = sorted(set(zip(owners.tolist(), names, strict=False)))
    if len(pairs) > owners.max() + 1:
        raise InputError("The rows of one patient have two strata.")
    peers = {
        name: [row for row, other in enumerate(names[len(strata) :]) if other == name] for _, name in pairs
    }
    if lacking := [name for name, rows in peers.items() if not rows]:
        raise InputError(f"No reference history is of the stratum {lacking[0]!r}, so it has no Prior.")
    return [name for _, name in pairs], peers


def _visits(history: Any) -> np.ndarray:
    if (values := as_array(history, "A history").astype(float)).shape[:1] != (2,):
        raise InputError(
            f"`change` needs histories of two visits along their first axis, not of shape {values.shape}."
        )
    return values


def _own_loss(
    loss: Callable[..., Any], forecast: np.ndarray, truth: np.ndarray, has_regions: bool
) -> np.ndarray:
    errors = as_array(loss(forecast.copy(), truth.copy()), "The loss").astype(float)
    if not np.isfinite(errors).all() or not (
        errors.shape == truth.shape or (errors.size == 1 and not has_regions)
    ):
        raise InputError(
            f"The loss must be finite, and of the target's shape {truth.shape} or, without regions, one "
            f"number. It has the shape {errors.shape}."
        )
    return np.broadcast_to(errors if errors.shape == truth.shape else errors.item(), truth.shape)


def _weights(given: list[Any], truth: np.ndarray, own: int) -> tuple[np.ndarray, Callable[..., np.ndarray]]:
    """Those of all regions (regions, …), and what lays an array like the target out as (channels, …)."""
    if not np.isfinite(truth).all():
        raise InputError(f"The target of patient {own} holds NaN or infinity.")
    if not given:
        return np.ones((1, *truth.shape[1:])), np.atleast_1d
    weights = as_array(given, f"The regions of patient {own}")
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError(f"Patient {own} needs finite region weights of 0 or more.")
    shape, space = weights.shape[1:], truth.shape
    if shape == space:
        return weights, lambda values: values[None]
    if shape in (space[1:], (1, *space[1:])):
        return weights, np.atleast_1d
    if len(shape) > 1 and shape in (space[:-1], (*space[:-1], 1)):
        return weights, lambda values: np.moveaxis(values, -1, 0)
    raise InputError(
        f"Patient {own} has region weights of shape {shape} and a target of shape {space}. They may differ "
        "only by the target's channels, which come first, or last after two or more axes."
    )


def _check_steady(first: np.ndarray, again: np.ndarray, truth: np.ndarray) -> None:
    """Prior would average the noise away and the patient's own forecast would keep it."""
    if np.abs(first - again).mean() > _UNSTEADY * (np.abs(first - truth) + _UNSTEADY * np.abs(first)).mean():
        raise InputError(
            "predict is random: the same inputs gave two forecasts. Make it return its expectation, such as "
            "the mean over a fixed set of seeds, or switch its dropout off."
        )


def _check_copies(target: Any, owners: np.ndarray) -> None:
    """A row that is repeated under another id would narrow every interval."""
    seen: dict[bytes, int] = {}
    for row, owner in enumerate(owners):
        truth = as_array(target[row], f"The target of patient {row}")
        other = seen.setdefault(hashlib.sha256(truth.tobytes()).digest(), row)
        if owners[other] != owner and len(np.unique(truth)) > _LEAST_VALUES:
            raise InputError(
                f"Rows {other} and {row} have the same target, but count as two patients. Give them one id "
                "in `patients`, or leave one out."
            )
