"""The audit of any forecaster, through its `predict` alone."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np

from lesionprobe.base.errors import InputError
from lesionprobe.base.jobs import progress
from lesionprobe.forecast.audit.contrasts import Audit, draw_donors, region_losses, summarise
from lesionprobe.forecast.audit.forecaster import as_array, forecasts, frozen

PerPatient = Sequence[Any] | np.ndarray


def p3_audit(
    predict: Callable[[Any, Any, Any], Any],
    history: PerPatient,
    support: PerPatient,
    context: PerPatient,
    target: PerPatient,
    reference_history: PerPatient,
    *,
    regions: Mapping[str, PerPatient] | None = None,
    baseline: PerPatient | None = None,
    patients: Sequence[Any] | None = None,
    permutations: int = 32,
    resamples: int = 10_000,
    interval: str = "donors",
    seed: int = 0,
    batch_size: int | None = None,
) -> Audit:
    """Does a forecaster use the patient's history and location, and does it beat the cohort's average?

    Args:
        predict: takes one patient's history, support and context, and returns the whole forecast, gate
            included, in the shape of that patient's target. It must be deterministic. A torch module is run
            in evaluation mode and without gradients, and is left as it was.
        history, support, context: an item of any kind for each audited patient. The context is never swapped,
            so whatever must stay the patient's own belongs in it.
        target: an array (channels, …) for each patient.
        reference_history: the histories that Prior averages predictions over, usually the training set's.
        regions: by name, each patient's weights, in the shape of the target without its channels. A patient
            whose weights are all 0 drops out of that region. The default is one region, `all`.
        baseline: a forecast for each patient, which adds the `anchor` contrast.
        patients: names for the table of losses.
        interval: `donors` allows for patients being both recipients and donors. `paper` resamples recipients.
        batch_size: if given, `predict` takes and returns batches of up to this many, along a first axis. A
            module gets tensors on its own device. Tuples and dicts are batched item by item.

    Example:
        audit = p3_audit(model, history, support, context, future, training_history, batch_size=16)
    """
    count = len(target)
    given = {
        "history": history,
        "support": support,
        "context": context,
        "baseline": baseline,
        "patients": patients,
    }
    for name, items in (
        given | {f"regions[{name!r}]": items for name, items in (regions or {}).items()}
    ).items():
        if items is not None and len(items) != count:
            raise InputError(f"{name} has {len(items)} patients, and target has {count}.")
    if not len(reference_history) or permutations < 1:
        raise InputError("The audit needs at least one reference history and one permutation.")
    if batch_size is not None and batch_size < 1:
        raise InputError(f"batch_size must be 1 or more, not {batch_size}.")
    donors = draw_donors(count, permutations, seed)

    def losses_of(own: int) -> dict[str, Any]:
        truth = as_array(target[own])
        weights = (
            np.stack([as_array(items[own]) for items in regions.values()])
            if regions
            else np.ones((1, *truth.shape[1:]))
        )
        if weights.shape[1:] != truth.shape[1:] or not (weights >= 0).all() or not np.isfinite(truth).all():
            raise InputError(
                f"Patient {own} needs a finite target, and region weights of 0 or more in shape "
                f"{truth.shape[1:]}."
            )

        def checked(values: Any) -> np.ndarray:
            values = as_array(values)
            if values.shape != truth.shape or not np.isfinite(values).all():
                raise InputError(
                    f"A forecast for patient {own} is not finite, or has shape {values.shape} and not "
                    f"{truth.shape}."
                )
            return values

        def predicted(cases: Iterable[tuple[Any, int]]) -> Iterator[np.ndarray]:
            given = ((past, support[place], context[own]) for past, place in cases)
            return map(checked, forecasts(predict, given, batch_size))

        swaps = {
            "H": [(donor, own) for donor in donors[own].tolist()],
            "L": [(own, donor) for donor in donors[own].tolist()],
            "B": [(donor, donor) for donor in donors[own].tolist()],
        }
        pairs = list(dict.fromkeys([(own, own), *chain(*swaps.values())]))
        made = predicted((history[past], place) for past, place in pairs)
        loss = {pair: region_losses(one, truth, weights) for pair, one in zip(pairs, made, strict=True)}
        found: dict[str, Any] = {"M": loss[own, own]}
        found |= {name: [loss[pair] for pair in swapped] for name, swapped in swaps.items()}
        total = sum(predicted((past, own) for past in reference_history))
        found["prior"] = region_losses(np.asarray(total) / len(reference_history), truth, weights)
        if baseline is not None:
            found["anchor"] = region_losses(checked(baseline[own]), truth, weights)
        return found

    with frozen(predict):
        found = [losses_of(own) for own in progress(range(count), "auditing patients")]
    losses = {condition: np.array([own[condition] for own in found]) for condition in found[0]}
    names = list(range(count) if patients is None else patients)
    return summarise(losses, donors, names, list(regions or ["all"]), interval, resamples, seed)
