"""From the losses under each condition to the P³ contrasts, their intervals and a verdict."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from lesionprobe.base.errors import InputError
from lesionprobe.forecast.audit.conditions import CONTRASTS
from lesionprobe.forecast.audit.power import power_table
from lesionprobe.statistics.intervals import TAIL, critical_t

INTERVALS = ("donors", "paper")

_ROUNDING = 1e-9
_ANATOMY = ", which may be only anatomy that persists, as in a copy of the last scan"
_FEWEST_RESAMPLED = 20  # The percentiles of fewer patients are far too narrow.


def region_losses(forecast: np.ndarray, target: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Mean absolute error (regions,) of (channels, …) arrays under `weights` (regions, …).

    NaN for an empty one.
    """
    return region_means(np.abs(forecast - target), weights)


def region_means(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(regions,), with the shapes of `region_losses`."""
    errors = values.mean(axis=0, dtype=np.float64).ravel()
    flat = weights.reshape(len(weights), -1).astype(np.float64)
    with np.errstate(invalid="ignore"):
        return flat @ errors / flat.sum(axis=1)


@dataclass(frozen=True)
class Audit:
    """`losses` has a row per patient, region and condition. `contrasts` has one per region and contrast.

    `strata` has those contrasts for each stratum alone, if there are any.
    """

    losses: pd.DataFrame
    contrasts: pd.DataFrame
    strata: pd.DataFrame = field(default_factory=pd.DataFrame)

    def verdict(self, region: str | None = None) -> str:
        """What the intervals allow one to say about a region, by default the first."""
        regions = self.contrasts.region.unique().tolist()
        if region is not None and region not in regions:
            raise InputError(f"The audit has no region {region!r}. It has {', '.join(map(repr, regions))}.")
        return verdict(self.contrasts[self.contrasts.region == (regions[0] if region is None else region)])

    def power(self) -> pd.DataFrame:
        """The patients that a new study needs for Patient and Prior, by the size of the effect.

        Example:
            audit.power().query("contrast == 'prior'")[["effect", "patients"]]
        """
        return power_table(self.contrasts)


def summarise(
    losses: Mapping[str, np.ndarray],
    donors: np.ndarray,
    patients: Sequence[Any],
    regions: Sequence[str],
    interval: str = "donors",
    resamples: int = 10_000,
    seed: int = 0,
    *,
    references: Sequence[str] = (),
    strata: np.ndarray | None = None,
    folds: np.ndarray | None = None,
) -> Audit:
    """`losses` by condition are (patients, regions), or with a donor (patients, permutations, regions).

    `resamples` and `seed` serve only the `paper` interval. The `donors` interval draws nothing.

    Args:
        references: conditions that are other forecasts. Each becomes a contrast of its name.
        strata, folds: (patients,) each one's. With folds, the intervals allow for the shared training.
    """
    if interval not in INTERVALS:
        raise InputError(f"interval must be one of {', '.join(INTERVALS)}, not {interval!r}.")
    signs_of = CONTRASTS | {name: {name: 1} for name in references}
    about = {"patient": patients} | {
        name: own for name, own in (("stratum", strata), ("fold", folds)) if own is not None
    }
    # Nadeau and Bengio's factor on the variance: each patient has also helped to fit the others' models.
    count = 0 if folds is None else len(set(folds.tolist()))
    widening = np.sqrt(1 + count / (count - 1)) if count > 1 else 1.0

    def contrasts(members: np.ndarray) -> Iterator[dict[str, Any]]:
        given = np.searchsorted(members, donors[members])
        for index, region in enumerate(regions):
            own = {condition: values[members, ..., index] for condition, values in losses.items()}
            for contrast, signs in signs_of.items():
                if signs.keys() <= own.keys():
                    found = _contrast(own, signs, given, interval, resamples, seed, widening)
                    yield {"region": region, "contrast": contrast, **found}

    tables = [
        pd.DataFrame(
            about
            | {
                "region": region,
                "condition": condition,
                "loss": values[..., index].reshape(len(values), -1).mean(axis=1),
            }
        )
        for index, region in enumerate(regions)
        for condition, values in losses.items()
    ]
    by_stratum = [
        {"stratum": name, **row}
        for name in (() if strata is None else np.unique(strata).tolist())
        for row in contrasts(np.flatnonzero(strata == name))
    ]
    each = pd.concat(tables).dropna(subset="loss").reset_index(drop=True)
    return Audit(each, pd.DataFrame(contrasts(np.arange(len(donors)))), pd.DataFrame(by_stratum))


def verdict(contrasts: pd.DataFrame) -> str:
    """From the contrasts of one model and region."""
    region, count = contrasts.region.iloc[0], contrasts.n[contrasts.contrast == "patient"].iloc[0]
    if count < 2:
        return f"Nothing can be said of the region `{region}`, which {count:.0f} of the patients have."
    return f"{_findings(contrasts)} This is for the region `{region}`, in {count:.0f} patients."


def _findings(contrasts: pd.DataFrame) -> str:
    above, below = (set(contrasts[rows].contrast) for rows in (contrasts.ci_low > 0, contrasts.ci_high < 0))
    if {"patient", "prior"} <= above:
        history = f"The forecast has patient-specific value beyond the cohort's dynamics{_ANATOMY}."
    elif "patient" in above:
        beyond = (
            "the population-average forecast is better"
            if "prior" in below
            else "no value beyond the cohort's dynamics is shown"
        )
        history = f"The patient's history is beneficially used, but {beyond}."
    else:
        history = "No beneficial use of the patient's history is shown."
    if "change" in above:
        history = (
            history.replace(_ANATOMY, "") + " It gains from carrying the patient's own earlier change on."
        )
    elif "change" in set(contrasts.contrast):
        history += " No gain from carrying the patient's own earlier change on is shown."
    if "place" not in above:
        return f"{history} No benefit from the supplied location is shown."
    gate = "place_own_gate" in set(contrasts.contrast) - above
    caveat = " With the patient's own gate kept, no such benefit is shown." if gate else ""
    return (
        f"{history} It depends beneficially on the supplied location, which does not show that it can "
        f"localize.{caveat}"
    )


def _contrast(
    losses: Mapping[str, np.ndarray],
    signs: Mapping[str, int],
    donors: np.ndarray,
    interval: str,
    resamples: int,
    seed: int,
    widening: float,
) -> dict[str, float]:
    """The estimate, its interval, the patients `n`, and `sd`, which over √`n` is the standard error."""
    matched = losses["M"][:, None]
    terms = [sign * (losses[name].reshape(len(matched), -1) - matched) for name, sign in signs.items()]
    judged = np.asarray(np.isfinite(terms).all(axis=(0, 2)))
    differences = np.sum(terms, axis=0)[judged]
    differences[np.abs(differences) < _ROUNDING * np.abs(matched[judged])] = 0
    interval = interval if judged.sum() >= _FEWEST_RESAMPLED else "donors"
    shared = interval == "donors" and losses[next(iter(signs))].ndim == 2
    values = _with_donor_effects(differences, donors, judged) if shared else differences.mean(axis=1)
    low = high = spread = np.nan
    if (count := judged.sum()) > 1:
        # Those who only donate add to the error, but the spread is known from the others alone.
        spread = widening * values.std() * count / np.sqrt((count - 1) * len(values))
        low, high = (
            _student(values, count, spread) if interval == "donors" else _bootstrap(values, resamples, seed)
        )
    estimate = differences.mean() if judged.any() else np.nan
    return {"estimate": estimate, "ci_low": low, "ci_high": high, "n": count, "sd": spread}


def _with_donor_effects(differences: np.ndarray, donors: np.ndarray, judged: np.ndarray) -> np.ndarray:
    """A value per patient, whose mean is the contrast and whose spread reflects both of a patient's roles.

    A history that misleads everyone lowers its owner's contrast and raises the recipients'. The two cancel in
    the mean, so resampling recipients alone misjudges the error. This is the contrast's influence function.
    """
    if not judged.any():
        return np.empty(0)
    received, estimate = differences.mean(axis=1), differences.mean()
    influence = (
        np.bincount(donors[judged].ravel(), (differences - received[:, None]).ravel(), len(judged))
        / differences.size
    )
    influence[judged] += (received - estimate) / judged.sum()
    count = len(judged)
    # A patient's pairs are with only the others, which shrinks the influence. This is the jackknife's factor.
    return estimate + count * influence * (count - 1) / max(count - 2, 1)


def _student(values: np.ndarray, count: int, spread: float) -> tuple[float, float]:
    """Student's interval for `count` patients, with Johnson's term on the side of a long tail."""
    mean, critical, error = values.mean(), critical_t(np.ones(count)), spread / np.sqrt(count)
    skew = np.sum(((values - mean) / (len(values) * error)) ** 3) if error else 0.0  # of the mean
    shift = skew * (2 * critical**2 + 1) / 6
    return mean - (critical - min(shift, 0)) * error, mean + (critical + max(shift, 0)) * error


def _bootstrap(values: np.ndarray, resamples: int, seed: int) -> tuple[float, float]:
    """The paper's plain percentiles."""
    means = values[np.random.default_rng(seed).integers(len(values), size=(resamples, len(values)))].mean(
        axis=1
    )
    low, high = np.quantile(means, [TAIL, 1 - TAIL])
    return low, high
