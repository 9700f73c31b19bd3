"""The report's first screen and a run's last lines: what a user came to ask, answered in plain words.

Each answer says only what its interval allows, and needs no glossary.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import pandas as pd

from lesionprobe.report.phrases import BEATS, IS_BELOW, Tables, counted, listed, only_pictures, relation
from lesionprobe.scoring.scorer_names import DEFAULT, SUPERVISED, plain_name
from lesionprobe.statistics.intervals import Estimate, mean_over_patients

_GRADES = ((0.75, "Good"), (0.5, "Rough"), (0.2, "Poor"), (0, "Useless"))  # by the least Dice of each
_MOST_TIES = 4


class Answer(NamedTuple):
    question: str
    text: str


def answers(tables: Tables) -> list[Answer]:
    """For the studies whose tables are given by name."""
    found = {}
    if "curves" in tables:
        split = tables["curves"].split.iloc[0]
        curves = tables["curves"].query("split == @split & region == 'all'", local_dict={"split": split})
        found["Which encoder and block should I use?"] = _choice(curves, tables)
        found["Does that beat a simple rule without an encoder?"] = _against_rules(curves)
    if "candidate_series" in tables:
        found["Are the lesions found?"] = _lesions(tables)
        found["How good are the outlines?"] = _outlines(tables)
        found["Will more labels pay?"] = _more_labels(tables)
    if name := next((name for name in ("contrasts_test", "contrasts") if name in tables), None):
        found["Is the forecast personal?"] = _forecast(
            tables[name].query("model == 'complete' & region == 'core'")
        )
    return [Answer(question, text) for question, parts in found.items() if (text := " ".join(parts))]


def _best_by_use(curves: pd.DataFrame) -> dict[str, Any]:
    """The row of `curves.tsv` of the best backbone, for each way of using one."""
    uses = {"Without masks": curves.scorer.iloc[0], "Taught by masks": SUPERVISED}
    rows = {use: curves[curves.scorer == scorer].dropna(subset="peak") for use, scorer in uses.items()}
    return {use: own.loc[own.peak.idxmax()] for use, own in rows.items() if len(own)}


def _choice(curves: pd.DataFrame, tables: Tables) -> Iterator[str]:
    if not (best := _best_by_use(curves)):
        yield "No lesion is outlined, so the data cannot tell."
        chosen = tables["selectors"].query("selector == @DEFAULT").drop_duplicates("backbone")
        firsts = (float(str(blocks).split()[0]) for blocks in chosen.blocks)
        if blocks := [f"block {at:.0f} of {name}" for at, name in zip(firsts, chosen.backbone, strict=True)]:
            yield f"Synthetic lesions are found best at {listed(blocks)}."
        return
    if all(pd.isna(row.peak_low) for row in best.values()):
        yield "The data cannot tell, since only one patient has a lesion that is judged."
        return
    for number, row in enumerate(best.values()):
        purpose = "train on your masks" if row.scorer == SUPERVISED else "spot lesions without masks"
        share = _percent(row, "peak")
        what = f"reaches {share}" if number else f"scores a lesion above healthy tissue {share} of the time"
        yield f"To {purpose}: {row.backbone} at block {row.peak_block:.0f}, which {what}."
        yield from _doubts(row, tables.get("backbones"))


def _doubts(row: Any, backbones: pd.DataFrame | None) -> Iterator[str]:
    equals = []
    if backbones is not None:
        rows = backbones[(backbones.scorer == row.scorer) & (backbones.region == "all")]
        for own in rows[rows.backbone == row.backbone].itertuples():
            if own.lead_low > 0:
                yield f"On the same patients it beats {'all the others' if len(rows) > 2 else own.rival}."
            else:
                equals.append(own.rival)
    tied = [f"{float(block):.0f}" for block in str(row.peak_blocks).split() if float(block) != row.peak_block]
    if len(tied) > _MOST_TIES:
        equals.append(f"{len(tied)} other blocks")
    elif tied:
        equals.append(f"block {listed(tied, 'or')}")
    if equals:
        yield f"The data cannot tell it from {', or from '.join(equals)}."


def _against_rules(curves: pd.DataFrame) -> Iterator[str]:
    best = _best_by_use(curves)
    if not best or all(pd.isna(row.peak_minus_control_low) for row in best.values()):
        return
    words = {BEATS: "yes", IS_BELOW: "no, the rule is better"}
    for use, row in best.items():
        yield f"{use}, {words.get(relation(row, 'peak_minus_control'), 'the data cannot tell')}."
    yield f"The best such rule is {plain_name(row.control)}, with {row.control_auroc:.0%}."


def _detector(tables: Tables) -> pd.DataFrame | None:
    return (
        tables["detection"].query("region == 'all'").set_index("detector") if "detection" in tables else None
    )


def _lesions(tables: Tables) -> Iterator[str]:
    """In volumes, where an image may hold several."""
    if (rows := _detector(tables)) is None or only_pictures(tables.get("series")):
        return
    if (own := rows.loc[DEFAULT]).n_nodules and pd.notna(own.get("passed_alarms")):
        found = round(own.passed_sensitivity * own.n_nodules)
        yield (
            f"It finds {found} of {counted(own.n_nodules, 'lesion')} in {counted(own.n_scans, 'scan')}, with "
            f"{own.passed_alarms:.1f} false alarms a scan."
        )
        if "nodules" in tables and (others := (~tables["nodules"].counted).sum()):
            yield f"Another {others}, which are tiny or which too few readers marked, count neither way."
        if pd.notna(own.passed_sensitivity_low):
            _, low, high = Estimate.read(own, "passed_sensitivity")
            yield f"On other patients, it is likely to find {low:.0%} to {high:.0%}."


def _outlines(tables: Tables) -> Iterator[str]:
    rows, dice, count = _detector(tables), Estimate(float("nan")), 0
    if rows is not None:
        dice, count = Estimate.read(rows.loc[DEFAULT], "dice"), rows.n_dice[DEFAULT]
    elif "measurements" in tables:
        judged = tables["measurements"].dropna(subset="size_error").groupby("patient").dice.mean()
        dice, count = mean_over_patients(judged.to_numpy(), judged.index.to_numpy(), share=True), len(judged)
    if not count:
        drawn = tables["candidate_series"].outlined_voxels > 0
        yield "The data cannot tell, since no mask is left to judge them."
        yield f"{drawn.sum()} of {counted(len(drawn), 'image')} got one."
        return
    overlap = "overlap with the true outline, from 0 for none to 1 for perfect, is"
    if pd.isna(dice.low):
        yield f"The data cannot tell, since only one patient is judged. There the {overlap} {dice.value:.2f}."
        return
    worst, best = (next(word for least, word in _GRADES if limit >= least) for limit in (dice.low, dice.high))
    yield f"{worst}." if worst == best else f"{worst} to {best.lower()}."
    likely = f"{dice.value:.2f} (likely {dice.low:.2f} to {dice.high:.2f})"
    yield f"On {count:,.0f} patients, the mean {overlap} {likely}."
    if rows is not None:
        yield from _beside_controls(rows, only_pictures(tables.get("series")))


def _beside_controls(rows: pd.DataFrame, pictures: bool) -> Iterator[str]:
    if len(controls := rows.drop(DEFAULT).dropna(subset="dice")):
        control = controls.loc[controls.dice.idxmax()]
        words = {BEATS: "beats", IS_BELOW: "is worse than"}.get(
            relation(control, "dice_lead"), "cannot be told from"
        )
        yield f"That {words} the best simple rule, {plain_name(control.name)}, which has {control.dice:.2f}."
    if pictures and (clean := rows.loc[DEFAULT].get("n_clean_series", 0)):
        marked = round(clean * rows.clean_series_outlined[DEFAULT])
        yield f"Of {counted(clean, 'healthy picture')}, {marked} got an outline."


def _more_labels(tables: Tables) -> Iterator[str]:
    if "label_curve" not in tables:
        return
    curve, taught = tables["label_curve"], len(tables.get("taught", ()))
    points = curve.groupby(["everyone", "labelled"], as_index=False).agg(
        {"dice": "mean"} | dict.fromkeys(["gain_low", "gain_high"], "first")
    )
    further = points[points.labelled > taught].dropna(subset="gain_low")
    if further.empty:
        yield (
            "This run cannot tell."
            if len(points) < 2 or pd.isna(points.gain_low.iloc[-1])
            else _so_far(points)
        )
    elif len(better := further[further.gain_low > 0]):
        last, before = better.iloc[-1], points.loc[better.index[-1] - 1]
        # The gain may all lie below the labels that the detector already has.
        yield "Yes." if before.labelled >= taught else f"Perhaps. The detector has learnt from {taught}."
        yield (
            f"With {counted(last.labelled, 'outlined patient')} the overlap is {last.dice:.2f}, against "
            f"{before.dice:.2f} with {before.labelled or 'none'}."
        )
    else:
        last = further.iloc[-1]
        yield f"The data cannot tell. Up to {counted(last.labelled, 'outlined patient')} bring no sure gain."


def _so_far(points: pd.DataFrame) -> str:
    before, last = points.iloc[-2], points.iloc[-1]
    step = f"from {before.labelled} to {counted(last.labelled, 'outlined patient')}"
    return (
        f"Probably: the overlap still rose {step}."
        if last.gain_low > 0
        else f"There was no sure gain {step}."
    )


def _forecast(core: pd.DataFrame) -> Iterator[str]:
    rows, whose = (
        core.set_index("contrast"),
        " that were held back for the test" * (core.partition.iloc[0] == "test"),
    )
    above = set(rows.index[rows.ci_low > 0])
    if rows.n["patient"] < 2:
        yield "The data cannot tell, since fewer than two patients are judged."
        return
    if "change" in above:
        yield "Yes. It gains from carrying a patient's own earlier change on."
    elif {"patient", "prior"} <= above:
        yield (
            "Only as far as anatomy is. It does better with a patient's own scans than with others', but "
            "nothing shows that it carries their earlier change on."
        )
    else:
        yield "Nothing shows it. A patient's own scans are not shown to beat the cohort's average."
    if "anchor" in rows.index:
        words = (
            "beats"
            if "anchor" in above
            else "is worse than"
            if rows.ci_high["anchor"] < 0
            else "cannot be told from"
        )
        yield f"The network {words} a linear forecast."
    yield f"This is from {counted(rows.n['patient'], 'patient')}{whose}."


def _percent(row: Any, name: str) -> str:
    value, low, high = (100 * part for part in Estimate.read(row, name))
    return f"{value:.0f}% (likely {low:.0f} to {high:.0f})"
