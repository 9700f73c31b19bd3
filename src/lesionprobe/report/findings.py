"""The findings in full, which the report folds away, in sentences that say only what the intervals allow."""

from collections.abc import Iterable, Iterator

import pandas as pd

from lesionprobe.base.cohort_label import cohort_words
from lesionprobe.claims.claims_page import claims_summary
from lesionprobe.encoders.catalog import NO_BACKBONE
from lesionprobe.files.markdown import with_interval
from lesionprobe.forecast.audit.contrasts import verdict as audit_verdict
from lesionprobe.ingest.checks.guards import warnings_in
from lesionprobe.report.depth_findings import by_backbone, depth_sentences
from lesionprobe.report.detector_findings import detector_sentences, outline_sentences
from lesionprobe.report.phrases import Tables, counted, estimate, listed

_MOST_WARNINGS = 12


def findings(tables: Tables, notes: Iterable[str] = ()) -> dict[str, list[str]]:
    """Sentences under their headings, for the studies whose tables are given by name.

    `notes` are further sentences on how the run went about it.
    """
    found: dict[str, list[str]] = {}
    for backbone, own in by_backbone(tables).items():
        cohort = cohort_words(own["cross_objective"].cohort.iloc[0])
        found[f"Where lesions live in {backbone} ({cohort})"] = list(depth_sentences(own))
    taught = len(tables.get("taught", ()))
    source = f"from the outlines of {counted(taught, 'patient')}" if taught else "without annotation"
    if "detection" in tables:
        cohort = cohort_words(tables["detection"].cohort.iloc[0])
        found[f"The detector ({cohort}), {source}"] = list(detector_sentences(tables))
    elif "candidate_series" in tables:
        found[f"The outlines, {source}"] = list(outline_sentences(tables))
    for name in (name for name in ("contrasts_test", "contrasts") if name in tables):
        core = tables[name].query("model == 'complete' & region == 'core'")
        partition, cohort = core.partition.iloc[0], cohort_words(core.cohort.iloc[0])
        whose = (
            f"{cohort}, in folds"
            if partition == "cross-validated"
            else f"the {partition} patients of {cohort}"
        )
        sentences = list(_forecast(core))
        if name == "contrasts" and "contrasts_test" in tables:
            sentences = [
                "These patients may have guided the settings, so the test patients' verdict counts.",
                sentences[1],
            ]
        found[f"Is the forecast personal? ({whose})"] = sentences
    if notes := [*notes, *_notes(tables)]:
        found["What the run chose, and what is missing"] = notes
    if len(tables["claims"]):
        found["The papers' claims"] = list(_claims(tables["claims"]))
    return found


def data_warnings(tables: Tables) -> list[str]:
    warnings = warnings_in(tables["series"]) if "series" in tables else []
    more = len(warnings) - _MOST_WARNINGS
    return warnings[:_MOST_WARNINGS] + [f"{more} more are in series.tsv."] * (more > 0)


def _notes(tables: Tables) -> Iterator[str]:
    if "cross_objective" in tables:
        table = tables["cross_objective"]
        first, *others = table.split.unique()
        if others:
            yield f"The findings above are for the split {first}. The tables also have {listed(others)}."
        table = table[table.split == first]
        if table.peak.notna().any():
            for region in table.region[table.peak.isna()].unique():
                yield f"The region {region} has no AUROC: it needs patches both with and without a lesion."
            if table.peak_low.isna().all():
                yield "There are no intervals: they need lesions in at least two patients."
    if "notes" in tables:
        for note, rows in tables["notes"].groupby("note", sort=False):
            backbones = ", ".join(name for name in rows.backbone.unique() if name != NO_BACKBONE)
            yield f"{backbones}: {note}".removeprefix(": ").replace("`", "")


def _forecast(core: pd.DataFrame) -> Iterator[str]:
    yield audit_verdict(core)
    rows = core.set_index("contrast").filter(["patient", "prior", "change", "place"], axis=0)
    contrasts = "; ".join(
        f"{name.capitalize()} {with_interval(*(1000 * value for value in row))}"
        for name, *row in rows[["estimate", "ci_low", "ci_high"]].itertuples()
    )
    yield f"For the complete forecast in the core, in thousandths of the latent's error: {contrasts}."


def _claims(claims: pd.DataFrame) -> Iterator[str]:
    yield claims_summary(claims)
    for _, row in claims[claims.verdict.isin(["contradicted", "not reproduced"])].iterrows():
        paper = "" if pd.isna(row.paper_value) else f" The paper has {row.paper_value:g}."
        unlike = f" Unlike in the paper, {row.reason}." if row.verdict == "not reproduced" else ""
        measured = f"Measured: {estimate(row, 'measured')}."
        yield f"{row.verdict.capitalize()}: {row.claim}.{paper} {measured}{unlike}"
