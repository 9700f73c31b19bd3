"""The findings that open the report, in sentences that say only what the intervals allow."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import pandas as pd

from lesionprobe.encoders.catalog import NO_BACKBONE
from lesionprobe.evaluation.gate import candidates
from lesionprobe.evaluation.gate import verdict as gate_verdict
from lesionprobe.figures.theme import region_title
from lesionprobe.files.markdown import number, with_interval
from lesionprobe.forecast.audit.contrasts import verdict as audit_verdict
from lesionprobe.ingest.guards import warnings_in
from lesionprobe.scoring.scorer_names import DEFAULT, DEFAULT_SCORERS, IMPLANT, NETWORK, TAIL_GAP, TOKEN_PROBE
from lesionprobe.statistics.intervals import Estimate

Tables = Mapping[str, pd.DataFrame]
_MOST_WARNINGS = 12
_PARTS = {TOKEN_PROBE: "The probe on tokens", NETWORK: "The 3D networks"}  # of the detector, so no controls
_NO_LESION = "No AUROC can be computed: it needs outlined lesions."


def findings(tables: Tables, notes: Iterable[str] = ()) -> dict[str, list[str]]:
    """Sentences under their headings, for the studies whose tables are given by name.

    `notes` are further sentences on how the run went about it.
    """
    found = {}
    if "series" in tables and (warnings := warnings_in(tables["series"])):
        more = len(warnings) - _MOST_WARNINGS
        found["Warnings about the data"] = warnings[:_MOST_WARNINGS] + [f"{more} more are in series.tsv."] * (
            more > 0
        )
    if "cross_objective" in tables:
        first = tables["cross_objective"].iloc[0]
        for backbone in tables["cross_objective"].backbone.unique():
            own = {
                name: table[(table.backbone == backbone) & (table.split == first.split)]
                for name, table in tables.items()
                if name in ("cross_objective", "selectors", "gate1", "depth", "curves")
            }
            found[f"Where lesions live in {backbone} ({first.cohort})"] = [*_depth(own), *_others(own)]
    if "detection" in tables:
        taught = len(tables.get("taught", ()))
        heading = (
            f"Lesions, from the outlines of {taught} patients" if taught else "Lesions without annotation"
        )
        found[heading] = [*_outlines(tables), *_detection(tables)]
    if "contrasts" in tables:
        core = tables["contrasts"].query("model == 'complete' & region == 'core'")
        found[f"Is the forecast personal? ({core.cohort.iloc[0]})"] = list(_forecast(core))
    if notes := [*notes, *(_notes(tables["notes"]) if "notes" in tables else ())]:
        found["What the run chose or left out"] = notes
    if len(tables["claims"]):
        found["The papers' claims"] = list(_claims(tables["claims"]))
    return found


def estimate(row: Any, name: str) -> str:
    return with_interval(*Estimate.read(row, name))


def _by_sign(row: Any, name: str, above: str, below: str, neither: str) -> str:
    return above if row[f"{name}_low"] > 0 else below if row[f"{name}_high"] < 0 else neither


def _within(region: str) -> str:
    return f"{'Over ' * (region == 'all')}{region_title(region)}".capitalize()


def _notes(notes: pd.DataFrame) -> Iterator[str]:
    for note, rows in notes.groupby("note", sort=False):
        backbones = ", ".join(name for name in rows.backbone.unique() if name != NO_BACKBONE)
        yield f"{backbones}: {note}".removeprefix(": ").replace("`", "")


def _depth(tables: Tables) -> Iterator[str]:
    regions = tables["cross_objective"].drop_duplicates("region").set_index("region").dropna(subset="peak")
    if "all" not in regions.index:
        yield _NO_LESION
        return
    whole = regions.loc["all"]
    trend = _trend(whole)
    scorer = whole.get("scorer", "knn")
    subject = "The nearest-neighbour score's AUROC" if scorer == "knn" else f"The AUROC of {scorer}"
    yield (
        f"{subject} {trend}: {estimate(whole, 'peak')} at its best block, "
        f"{whole.peak_block:.0f}, and {estimate(whole, 'last')} at the last. Masks chose that best block."
    )
    for region in dict.fromkeys(["all", regions.index[-1]]):
        row = regions.loc[region]
        relation = _by_sign(row, "peak_minus_control", "beats", "is below", "cannot be told from")
        yield (
            f"{_within(region)}, the best block's {estimate(row, 'peak')} {relation} the "
            f"{number(row.control_auroc)} of {row.control}, the strongest control. The difference is "
            f"{estimate(row, 'peak_minus_control')}."
        )
    yield from _ceiling(tables)
    own = tables["selectors"].query("scorer == @scorer & region == 'all'").set_index("selector")
    chosen = own.loc[DEFAULT if DEFAULT in own.index else TAIL_GAP]
    rule = "the block that best finds synthetic lesions" if IMPLANT in own.index else "tail gap's choice"
    blocks = " or ".join(dict.fromkeys(str(chosen.blocks).split()))
    anatomy = " It chooses the same on slices without a lesion, so it measures anatomy."
    yield (
        f"Without labels, the run takes {rule}: block {blocks}, at a regret of {estimate(chosen, 'regret')}."
        + (anatomy if chosen.same_when_lesion_free == 1 else "")
    )
    gate = tables["gate1"].query("region == 'all'")
    last, free = (gate_verdict(gate[gate.block_choice == choice]) for choice in ("last", "label_free"))
    yield f"Gate 1: {last} at the last block, and {free} at the label-free block."


def _trend(row: Any) -> str:
    """Both are against the best of the other blocks, so a curve can rise and then fall."""
    rises, falls = row.get("rise_low", 0) > 0, row.fall_low > 0
    if rises:
        return "rises and then falls with depth" if falls else "rises with depth"
    return "falls with depth" if falls else "shows no certain rise or fall with depth"


def _ceiling(tables: Tables) -> Iterator[str]:
    if "curves" in tables:
        for _, row in tables["curves"].query("scorer == 'supervised' & region == 'all'").iterrows():
            yield (
                f"A linear probe that learns from other patients' masks reaches {estimate(row, 'peak')} at "
                f"block {row.peak_block:.0f}, and {estimate(row, 'last')} at the last."
            )


def _others(tables: Tables) -> Iterator[str]:
    """The scorers that the config chose beside the first, unless they are the default ones."""
    names = candidates(tables["gate1"])
    if "depth" not in tables or tuple(names) == DEFAULT_SCORERS:
        return
    curves = tables["depth"].query("region == 'all'").dropna(subset="auroc")
    for name, rows in curves[curves.scorer.isin(names[1:])].groupby("scorer", sort=False):
        best = rows.loc[rows.auroc.idxmax()]
        yield f"Over all patches, {name} has {estimate(best, 'auroc')} at its best block, {best.block}."


def _outlines(tables: Tables) -> Iterator[str]:
    rows = tables["detection"].query("region == 'all'").set_index("detector")
    own = rows.loc[DEFAULT]
    if pd.notna(own.get("dice")):
        yield f"The outlines have a mean Dice of {estimate(own, 'dice')} over {own.n_dice} patients."
        if len(controls := rows.drop([DEFAULT, *_PARTS], errors="ignore").dice.dropna()):
            best = rows.loc[controls.idxmax()]
            yield f"The best control, {best.name}, reaches {estimate(best, 'dice')} at its best threshold."
    if own.get("n_clean_slices"):
        yield (
            f"Of {own.n_clean_slices} pictures or slices without a lesion, a share of "
            f"{estimate(own, 'clean_slices_outlined')} has an outline."
        )
    if len(curve := tables.get("label_curve", pd.DataFrame())):
        means = curve.groupby("labelled").dice.mean()
        points = ", ".join(f"{number(dice)} with {count}" for count, dice in means.items())
        yield f"By the number of outlined patients, Dice is {points}."
    if len(suggested := tables.get("suggested", pd.DataFrame())):
        yield f"The patients to outline next are {', '.join(suggested.patient)}."


def _detection(tables: Tables) -> Iterator[str]:
    yield (
        f"{len(tables['candidates'])} candidates were ranked in "
        f"{(tables['candidate_series'].status == 'ok').sum()} of {len(tables['candidate_series'])} series."
    )
    rows = tables["detection"].set_index(["region", "detector"])
    region = tables["detection"].region.iloc[-1]
    narrowest, whole = rows.loc[region, "default"], rows.loc["all", "default"]
    if pd.isna(narrowest.auroc):
        yield _NO_LESION
        return
    rows = rows.drop(list(_PARTS), level="detector", errors="ignore")
    controls = rows.loc[region].drop("default")
    control = controls.loc[controls.auroc.idxmax()]
    relation = _by_sign(control, "default_lead", "beats", "is below", "cannot be told from")
    yield (
        f"{_within(region)}, the detector's AUROC is {estimate(narrowest, 'auroc')} ({narrowest.cohort}). "
        f"That {relation} the best control, {control.name}, at {number(control.auroc)}: the difference is "
        f"{estimate(control, 'default_lead')}."
    )
    others = rows.loc["all"].drop("default")
    yield (
        f"Average precision over all patches is {estimate(whole, 'average_precision')}, and the best "
        f"control's {number(others.average_precision.max())}."
    )
    if whole.n_nodules:
        yield (
            f"CPM is {estimate(whole, 'cpm')} on {whole.n_nodules} lesions in {whole.n_scans} whole scans, "
            f"and the best control's {number(others.cpm.max())}."
        )
        alone = tables["detection"].query("region == 'all'").set_index("detector").cpm.filter(list(_PARTS))
        yield from (f"{_PARTS[name]} alone: a CPM of {number(cpm)}." for name, cpm in alone.items())
    if whole.n_nodules and pd.notna(whole.get("passed_alarms")):
        yield (
            f"The candidates that pass find a share of {estimate(whole, 'passed_sensitivity')} of the "
            f"lesions, with {estimate(whole, 'passed_alarms')} false alarms a scan."
        )
    if whole.get("n_healthy"):
        yield (
            f"The {whole.n_healthy:.0f} scans without a lesion that counts get "
            f"{estimate(whole, 'healthy_alarms')} false alarms each."
        )
    elif whole.n_scans:
        yield "No whole scan without a lesion was judged, so what a healthy one gets is not known."


def _forecast(core: pd.DataFrame) -> Iterator[str]:
    yield audit_verdict(core)
    rows = core.set_index("contrast").loc[["patient", "prior", "place"]]
    listed = "; ".join(
        f"{name.capitalize()} {with_interval(*(1000 * value for value in row))}"
        for name, *row in rows[["estimate", "ci_low", "ci_high"]].itertuples()
    )
    yield f"For the complete forecast in the core, in thousandths of the latent's error: {listed}."


def _claims(claims: pd.DataFrame) -> Iterator[str]:
    counts = ", ".join(f"{count} {verdict}" for verdict, count in claims.verdict.value_counts().items())
    yield f"Of {len(claims)} claims: {counts}."
    if (claims.verdict == "not run").all():
        yield "A claim is judged only when that very model has run on the paper's collection."
    for _, row in claims[claims.verdict.isin(["contradicted", "not reproduced"])].iterrows():
        paper = "" if pd.isna(row.paper_value) else f" The paper has {row.paper_value:g}."
        unlike = f" Unlike in the paper, {row.reason}." if row.verdict == "not reproduced" else ""
        measured = f"Measured: {estimate(row, 'measured')}."
        yield f"{row.verdict.capitalize()}: {row.claim}.{paper} {measured}{unlike}"
