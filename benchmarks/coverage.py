"""How often each interval holds the population's value, in simulated cohorts.

    python benchmarks/coverage.py [--cohorts 1000] [--patients 10 30 100] [--cases cases.tsv]
    python benchmarks/coverage.py --rare-region [--cohorts 1000] [--patients 3 5 10]

Everything here is synthetic. Scores are normal, so a population's AUROCs are known exactly. Its Dice,
prevalence and forecast contrasts are taken from one cohort of 40,000 patients.
"""

import argparse
from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np
import pandas as pd
from scipy import special

from lesionprobe.claims.quantities import lowest_accuracy, prevalence
from lesionprobe.evaluation.depth.curve import DepthCurve, curve_summary
from lesionprobe.evaluation.depth.study import Study
from lesionprobe.evaluation.gates.dice import dice_by_size
from lesionprobe.evaluation.gates.gate import corrected_level
from lesionprobe.evaluation.truth import Truth
from lesionprobe.files.markdown import markdown_table
from lesionprobe.forecast.audit.contrasts import INTERVALS, summarise
from lesionprobe.forecast.audit.donors import draw_donors
from lesionprobe.scoring.scores import Scores
from lesionprobe.statistics.correlation import (
    Order,
    partial_rank_correlation,
    rank_correlation,
    spearman,
)
from lesionprobe.statistics.intervals import Estimate, leave_one_out, mean_over_patients
from lesionprobe.statistics.maxima import difference
from lesionprobe.statistics.seed_spread import deviation_growth, seed_deviation

DEPTH, PATCHES, POPULATION = np.arange(1, 13), 25, 40_000
# The AUROC at each block, among patients whose lesions show.
CURVES = {
    "flat": np.full(12, 0.75),
    "gentle": np.linspace(0.77, 0.74, 12),
    "peaked": np.array([0.8, 0.855, 0.87, 0.865, 0.82, 0.77, 0.74, 0.71, 0.68, 0.66, 0.65, 0.64]),
    "near 1": 1 - np.array([8, 3, 1, 1.2, 2, 4, 6, 9, 12, 16, 20, 25]) / 1000,
}
UNSEEN = {"near 1": 0.03}  # The share of patients whose lesions score like healthy tissue.
CONTROLS = {"random": 0.5, "pixel_knn": 0.75, "centre": 0.75, "bright": 0.7}
MEASURE = np.array([0.5, 0.44, 0.4, 0.42, 0.55, 0.6, 0.7, 0.68, 0.75, 0.8, 0.86, 0.84])
CONTRAST_SD, OFFSET_SD, SEED_SD = 0.7, 0.3, 0.3  # Of patients' lesions, of patients, and of a seed's noise.
SPREAD = np.sqrt(2 + CONTRAST_SD**2 + 2 * OFFSET_SD**2 + 2 * SEED_SD**2)

# The name of an interval, its case, the interval, and the population's value.
Trials = Iterator[tuple[str, str, Estimate, float]]


def draw_truth(rng: np.random.Generator, count: int) -> Truth:
    """Slices and lesion sizes are log-normal, so that ten patients weigh about as much as six equal ones."""
    slices = np.ceil(rng.lognormal(0, 0.7, count)).astype(int)
    sizes = np.minimum(np.ceil(rng.lognormal(0.5, 0.7, count)), 12)
    owners = np.repeat(np.arange(count), slices)
    labels = (np.arange(PATCHES) < sizes[owners, None]).astype(np.int8)
    table = pd.DataFrame({"patient": owners, "series": owners, "slice_index": np.arange(len(owners))})
    return Truth(table, labels, {"all": np.ones(labels.shape, bool)}, list(range(count)))


def over_blocks(rng: np.random.Generator, shape: tuple[int, ...], alike: float) -> np.ndarray:
    """Standard normal noise whose neighbours along the first axis have the correlation `alike`."""
    noise = rng.normal(size=shape)
    for block in range(1, len(noise)):
        noise[block] = alike * noise[block - 1] + np.sqrt(1 - alike**2) * noise[block]
    return noise


def draw_scores(
    rng: np.random.Generator, truth: Truth, aurocs: Sequence[float], seeds: int, unseen: float = 0
) -> np.ndarray:
    """(seeds, blocks, slices, patches)."""
    owners, count = truth.slices.patient.to_numpy(), len(truth.patients)
    contrast, offset = (over_blocks(rng, (len(aurocs), count), 0.9) for _ in range(2))
    contrast = SPREAD * special.ndtri(aurocs)[:, None] + CONTRAST_SD * contrast
    contrast *= rng.random(count) >= unseen
    scores = over_blocks(rng, (len(aurocs), *truth.labels.shape), 0.8)
    scores += OFFSET_SD * offset[:, owners, None] + contrast[:, owners, None] * truth.labels
    return scores + SEED_SD * rng.normal(size=(seeds, *scores.shape))


def study_of(truth: Truth, scores: np.ndarray, keys: Sequence[tuple[str, int]]) -> Study:
    runs = [Scores(truth.slices, PATCHES) for _ in scores]
    for run, own in zip(runs, scores, strict=True):
        for key, values in zip(keys, own, strict=True):
            run.add(*key, values)
    return Study(range(len(runs)), runs, [truth] * len(runs))


@cache
def true_correlations(aurocs: tuple[float, ...]) -> tuple[float, ...]:
    """With the measure, with depth, and partial. A flat curve has no order, so its ρ counts as 0."""
    true = np.array(aurocs)
    rhos = np.nan_to_num([spearman(true, MEASURE), spearman(true, DEPTH)])
    return *rhos, partial_rank_correlation(*map(Order.exact, (true, MEASURE, DEPTH))).value


def depth_trials(rng: np.random.Generator, count: int, cases: Sequence[str]) -> Trials:
    truth = draw_truth(rng, count)
    scores = draw_scores(rng, truth, list(CONTROLS.values()), 1)
    controls = study_of(truth, scores, [(name, 0) for name in CONTROLS])
    controls.mean = cache(controls.mean)  # Every curve meets the same controls.
    attention, bar = controls.mean("bright", 0, "all"), max(CONTROLS.values())
    by_patient, weights = MEASURE + 0.05 * over_blocks(rng, (12, count), 0.8).T, leave_one_out(count)
    measure = Order.estimated(weights @ by_patient / weights.sum(axis=1, keepdims=True), np.ones(count))
    for case in cases:
        # Only one case has two seeds, whose selector picks the best block and its neighbour.
        chosen, unseen = np.array([2, 3] if case == "peaked" else [2]), UNSEEN.get(case, 0)
        scores = draw_scores(rng, truth, CURVES[case], len(chosen), unseen)
        curve = DepthCurve(study_of(truth, scores, [("knn", block) for block in DEPTH]), "knn", "all")
        true, row = (1 - unseen) * CURVES[case] + unseen / 2, curve_summary(curve, controls, "all")
        last, best, order = curve.means[-1], true.argmax(), curve.order()
        versus = true[-1] - CONTROLS["bright"]
        found = {
            "AUROC": (curve.means[2].estimate(), true[2]),
            "Difference of two blocks": (difference(curve.means[2], last, curve.sizes), true[2] - true[-1]),
            "Difference from attention": (difference(last, attention, curve.sizes), versus),
            "The same, at 97.5%": (difference(last, attention, curve.sizes, corrected_level(2)), versus),
            "Peak": (Estimate.read(row, "peak"), true.max()),
            "Fall": (Estimate.read(row, "fall"), true[:-1].max() - true[-1]),
            "Rise": (Estimate.read(row, "rise"), true[1:].max() - true[0]),
            "Lead of a block": (curve.lead(2), true[2] - np.delete(true, 2).max()),
            "Range": (Estimate.read(row, "auroc_range"), np.ptp(true)),
            "Largest rise after the peak": (curve.largest_rise_after_peak(), np.diff(true[best:]).max()),
            "Peak minus control": (Estimate.read(row, "peak_minus_control"), true.max() - bar),
            "Regret": (curve.regret(chosen), true.max() - true[chosen].mean()),
            "Largest regret": (curve.largest_regret(chosen), true.max() - true[chosen].min()),
            "Above the worst": (curve.above_worst(chosen), true[chosen].mean() - true.min()),
        }
        *rhos, partial = true_correlations(tuple(true))
        found["ρ with a measure"] = rank_correlation(order, measure), rhos[0]
        found["ρ with a selector"] = curve.correlation(np.tile(DEPTH, (len(chosen), 1))), rhos[1]
        if not np.isnan(partial):
            found["Partial ρ"] = partial_rank_correlation(order, measure, Order.exact(DEPTH)), partial
        for name, (estimate, value) in found.items():
            if not np.isnan(estimate.value):
                yield name, case, estimate, value
        yield "Blocks that may be the peak", case, Estimate(0, 0, float(best in curve.contenders)), 1
    yield "Strongest control", "", Estimate.read(row, "control_auroc"), bar


def overlap(rng: np.random.Generator, count: int) -> dict[tuple[str, str], Estimate]:
    truth = draw_truth(rng, count)
    scores = draw_scores(rng, truth, [0.5, 0.85], 1)[0]
    return {
        ("Dice", f"{size}, {case}"): estimate
        for case, own in zip(("chance", "good"), scores, strict=True)
        for size, (estimate, _) in dice_by_size([(truth, own)], "all").items()
    }


def contrasts(rng: np.random.Generator, count: int) -> dict[tuple[str, str], Estimate]:
    """A forecast that is half of the history within the support. Some histories mislead more than others."""
    history, noise = rng.normal(size=(2, count, 12)) * rng.lognormal(0, 0.3, (2, count, 1))
    support = rng.random((count, 12)) < 0.5
    target, donors = 0.5 * history * support + noise, draw_donors(count, 8, rng.integers(1 << 30))

    def loss(past: np.ndarray, place: np.ndarray) -> np.ndarray:
        return np.abs(0.5 * past * place - target[:, None]).mean(axis=-1, keepdims=True)

    own, here = history[:, None], support[:, None]
    losses = {
        "M": loss(own, here)[:, 0],
        "H": loss(history[donors], here),
        "L": loss(own, support[donors]),
        "B": loss(history[donors], support[donors]),
        "prior": loss(0 * own, here)[:, 0],
        "anchor": loss(own, np.ones_like(here))[:, 0],
    }
    rows = summarise(losses, donors, range(count), ["all"]).contrasts.itertuples()
    return {
        ("Forecast contrast", row.contrast): Estimate(row.estimate, row.ci_low, row.ci_high) for row in rows
    }


def rare_region(count: int, cohorts: int, interval: str, audited: int = 40) -> pd.Series:
    """By contrast, how often its interval excludes its true value of 0, if `count` patients have the region.

    The forecast is the history. Histories and targets are noise, each with a spread of its own, and Prior's
    forecast is one more such history.
    """
    rng, found = np.random.default_rng(count), []
    for cohort in range(cohorts):
        history, target, other = rng.normal(size=(3, audited, 12)) * rng.lognormal(0, 0.3, (3, audited, 1))
        target[count:], donors = np.nan, draw_donors(audited, 32, cohort)
        losses = {
            "M": np.abs(history - target),
            "H": np.abs(history[donors] - target[:, None]),
            "prior": np.abs(other - target),
        }
        losses = {name: errors.mean(axis=-1, keepdims=True) for name, errors in losses.items()}
        rows = summarise(losses, donors, range(audited), ["rare"], interval, 1000).contrasts
        found.append(((rows.ci_low > 0) | (rows.ci_high < 0)).set_axis(rows.contrast))
    return pd.DataFrame(found).mean()


@cache
def population() -> dict[tuple[str, str], float]:
    rng = np.random.default_rng(1)
    values = {key: own.value for key, own in contrasts(rng, POPULATION).items()}
    truth = draw_truth(rng, POPULATION)
    # A jackknife over so many patients would not fit in memory, so all slices pass as one patient's.
    pooled = Truth(truth.slices.assign(patient=0), truth.labels, truth.regions, [0])
    for case, scores in zip(("chance", "good"), draw_scores(rng, truth, [0.5, 0.85], 1)[0], strict=True):
        for size, (estimate, _) in dice_by_size([(pooled, scores)], "all").items():
            values["Dice", f"{size}, {case}"] = estimate.value
    return values | {("Prevalence", ""): truth.labels.mean()}


def other_trials(rng: np.random.Generator, count: int) -> Trials:
    truth = draw_truth(rng, count)
    found = overlap(rng, count) | contrasts(rng, count)
    study = study_of(truth, np.zeros((1, 1, *truth.labels.shape)), [("random", 0)])
    found["Prevalence", ""] = prevalence(study.mean("random", 0, "all"))
    for key, estimate in found.items():
        if not np.isnan(estimate.low):  # Else fewer than two patients have a lesion of that size.
            yield *key, estimate, population()[key]
    owners = truth.slices.patient.to_numpy()
    for true in (0.6, 0.995):
        own = special.ndtr(np.sqrt(1.25) * special.ndtri(true) + 0.5 * over_blocks(rng, (4, count), 0.9))
        blocks = [mean_over_patients(rng.binomial(196, one[owners]) / 196, owners, True) for one in own]
        table = pd.DataFrame(one.named("position_accuracy") for one in blocks).assign(block=range(4))
        yield "Position accuracy", str(true), blocks[0], true
        yield "Lowest position accuracy", str(true), lowest_accuracy(table), true
    for true in (0.02, 0.2):
        yield (
            "Miss rate",
            str(true),
            mean_over_patients((rng.random(count) < true)[owners], owners, True),
            true,
        )


def seed_trials(rng: np.random.Generator, count: int, runs: int = 50) -> Trials:
    """Runs of three seeds on one cohort, whose true deviation is that over the seeds of all runs."""
    truth = draw_truth(rng, count)
    scores = draw_scores(rng, truth, [0.87, 0.64], 3 * runs)
    aurocs = np.array([[truth.rank(block).delong().value for block in seed] for seed in scores])
    peak, last = aurocs.std(axis=0, ddof=1)
    for own in aurocs.reshape(runs, 3, 2):
        yield "Deviation over seeds", "", seed_deviation(own[:, 0]), peak
        yield "Growth of that deviation", "", deviation_growth(*own.T), last - peak


def outcomes(trials: Trials) -> pd.DataFrame:
    """By interval and case: the shares that cover the truth and that lie above 0, and the median width."""
    table = pd.DataFrame(
        [(name, case, *own[1:], true) for name, case, own, true in trials],
        columns=["interval", "case", "low", "high", "true"],
    )
    table = table.assign(
        covers=(table.low - 1e-9 <= table.true) & (table.true <= table.high + 1e-9),
        above=table.low > 0,
        width=table.high - table.low,
    )
    groups = table.groupby(["interval", "case"], sort=False)
    return groups.agg({"covers": "mean", "above": "mean", "width": "median"})


def all_trials(count: int, cohorts: int) -> Trials:
    rng = np.random.default_rng(count)
    for cohort in range(cohorts):
        # The gentle slope, a hard case for ρ, is in every fourth cohort.
        yield from depth_trials(rng, count, [case for case in CURVES if case != "gentle" or cohort % 4 == 0])
        yield from other_trials(rng, count)
    for _ in range(max(cohorts // 50, 1)):
        yield from seed_trials(rng, count)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cohorts", type=int, default=1000)
    parser.add_argument("--patients", type=int, nargs="+", default=[10, 30, 100])
    parser.add_argument("--cases", metavar="TSV", help="write every case to this file")
    parser.add_argument("--rare-region", action="store_true", help="only the audit, where few have a region")
    given = parser.parse_args()
    if given.rare_region:
        cases = [(interval, count) for interval in INTERVALS for count in given.patients]
        return print(pd.DataFrame({case: rare_region(case[1], given.cohorts, case[0]) for case in cases}))
    found = {count: outcomes(all_trials(count, given.cohorts)) for count in given.patients}
    if given.cases:
        pd.concat(found, names=["patients"]).to_csv(given.cases, sep="\t", float_format="%.4f")
    rows = []
    for name in found[given.patients[0]].index.unique("interval"):
        cases = [table.loc[name] for table in found.values()]
        widths = [(own.loc[["peaked"]] if "peaked" in own.index else own).width.median() for own in cases]
        covers = [
            "–".join(dict.fromkeys(f"{100 * end:.1f}" for end in (own.covers.min(), own.covers.max())))
            for own in cases
        ]
        rows.append(
            [name, *covers, "–" if name.startswith("Blocks") else ", ".join(f"{w:.3f}" for w in widths)]
        )
    sizes = [f"{count} patients" for count in found]
    print(markdown_table(["Interval", *sizes, "Widths"], rows), end="\n\n")
    falls = [[case, *(f"{own.above['Fall', case]:.1%}" for own in found.values())] for case in CURVES]
    print(markdown_table(["Curves that fall", *sizes], falls))


if __name__ == "__main__":
    main()
