"""`claims.tsv` as a page to read."""

import pandas as pd

from lesionprobe.base.cohort_label import cohort_words
from lesionprobe.claims.verdicts import BANDS, NOT_REPRODUCED, NOT_RUN
from lesionprobe.files.markdown import Document, Heading, Part, Table, number, with_interval


def claims_summary(claims: pd.DataFrame) -> str:
    """One line, in which the claims that were not judged go by their reasons."""
    if claims.empty:
        return "No paper is about this study."
    judged, reasons = claims[claims.verdict != NOT_RUN], claims.reason[claims.verdict == NOT_RUN]
    why = "; ".join(reasons.unique()).replace("the claim is about", "they are about")
    if judged.empty:
        return f"None of the papers' {len(claims)} claims is judged here: {why}."
    counts = ", ".join(f"{count} {verdict}" for verdict, count in judged.verdict.value_counts().items())
    rest = f" The rest are not judged: {why}." * bool(why)
    return f"This run judges {len(judged)} of the papers' {len(claims)} claims: {counts}.{rest}"


def claims_page(claims: pd.DataFrame, coupling: pd.DataFrame | None) -> Document:
    """`coupling` is the cross-objective table, which puts the papers' AUROCs beside their controls."""
    parts: list[Part] = [claims_summary(claims)]
    any_judged = bool((claims.verdict != NOT_RUN).any())
    parts += any_judged * [
        f"A value is supported when our 95% interval over patients lies within {BANDS['value']} of it "
        f"({BANDS['correlation']} for a correlation, {BANDS['regret']} for a regret), contradicted when the "
        "interval lies wholly outside that band, and otherwise unresolved. A band reaches at most halfway "
        "to the value of chance. A claim of direction goes by the interval's sign, and a claim of no effect "
        "needs a narrow interval around 0.",
        f"Where cohort size, split, grid or bank size differ from the paper's, a claim is {NOT_REPRODUCED} "
        "instead of contradicted, since that difference may be the cause.",
    ]
    for source, rows in claims.groupby("source", sort=False):
        parts += [Heading(f"{source}"), *any_judged * [f"Cohort: {cohort_words(rows.cohort.iloc[0])}."]]
        judged = [
            [
                row.claim,
                _stated(row.rule, row.paper_value),
                with_interval(row.measured, row.ci_low, row.ci_high),
                f"{row.verdict}: {row.reason}" if row.reason else row.verdict,
            ]
            for row in rows.sort_values("reason", kind="stable").itertuples()
        ]
        parts.append(Table(["claim", "paper", "measured", "verdict"], judged))
    if coupling is not None and any_judged:
        rows = coupling[coupling.split == coupling.split.iloc[0]].drop_duplicates(["backbone", "region"])
        beside = [
            [
                row.backbone,
                row.region,
                with_interval(row.peak, row.peak_low, row.peak_high),
                f"{row.control} {number(row.control_auroc)}",
                with_interval(
                    row.peak_minus_control, row.peak_minus_control_low, row.peak_minus_control_high
                ),
            ]
            for row in rows.itertuples()
        ]
        parts += [
            Heading("Lesion or anatomy?"),
            "The papers' AUROCs are over all patches, where finding the organ is most of the task. Here is "
            "each backbone's best block beside the strongest control, and within narrower regions.",
            Table(["backbone", "region", "peak AUROC", "control", "peak minus control"], beside),
        ]
    return Document("The papers' claims", parts)


def _stated(rule: str, value: float) -> str:
    if rule in BANDS:
        return f"{value:g}"
    return f"{rule} 0" + ("" if pd.isna(value) else f" ({value:g})")
