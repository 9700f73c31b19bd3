"""What the report may hold of each table when it identifies nobody. What is not listed here stays behind."""

import re
from collections.abc import Mapping

import pandas as pd

from lesionprobe.report.numbering import patient_numbers, series_names
from lesionprobe.report.phrases import Tables
from lesionprobe.report.redaction import GAP, redact

# Each of their rows sums up many patients.
_POOLED = {
    *("auroc", "depth", "curves", "strata", "subgroups", "sweep", "notes", "selection", "selectors", "gate1"),
    *("dice", "variants", "rarest", "pruning", "search_error", "mechanism", "cross_objective", "cause"),
    *("recommendation", "backbones", "globalization", "pruned_passes"),
    *("detection", "froc", "detection_sizes", "detection_textures", "label_curve", "claims"),
    *("contrasts", "forecast_errors", "forecast_kept", "forecast_power"),
    *("contrasts_test", "forecast_strata", "forecast_sizes"),
}
# These keep their numbers, which the run computed, and the text columns that are listed.
_BY_PATIENT = {
    "patients": ["backbone", "split", "scorer", "region", "cohort"],
    "candidates": ["series"],
    "candidate_series": ["series", "status", "reason", "warning"],
    "suggested": ["series"],
    "taught": [],
    "measurements": ["series", "source", "hd95_unit"],
    "nodules": ["series", "cohort"],
    "forecast_losses": ["model", "condition", "region", "partition", "encoder", "cohort"],
    "forecast_patients": ["partition", "status", "reason", "second_coverage", "future_coverage"],
}
# Here a number may be a user's too.
_OF_SERIES = [
    *("patient", "series", "file", "modality", "status", "reason", "slices", "lesion_voxels", "labelled"),
    *("scanner", "thickness_mm", "split"),
]


def numbered_tables(tables: Tables, key: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The tables by name, with the numbers of their `report_key`, and in the order of those."""
    return {name: table if name in _POOLED else _numbered(name, table, key) for name, table in tables.items()}


def _numbered(name: str, table: pd.DataFrame, key: pd.DataFrame) -> pd.DataFrame:
    if name == "series":
        shown = table.filter(_OF_SERIES).assign(file=key.item)
        # A file that was skipped has whatever its header says.
        shown["modality"] = shown.modality.where(shown.modality.str.fullmatch("[A-Z]{2,8}"), "")
    else:
        kept = {"patient", *_BY_PATIENT[name], *table.select_dtypes(["number", "bool"])}
        shown = table[[column for column in table if column in kept]].copy()
    if name == "forecast_patients":
        shown = shown.round(3)  # The other digits salt the key.
    numbers, names = patient_numbers(key, name.startswith("forecast")), series_names(key)
    items = {(row.patient, row.file): row.item for row in key.itertuples() if row.file}
    for column in shown.columns.intersection(["reason", "warning"]):
        pairs = zip(table.patient, table[column], strict=True)
        shown[column] = pd.array([_reason(text, patient, items, numbers) for patient, text in pairs], "str")
    # The rows' order would give away that of the ids.
    places = pd.DataFrame({"patient": table.patient.map({one: at for at, one in enumerate(numbers)})})
    if "series" in shown:
        by_key = pd.Series(range(len(key)), key.index)
        in_order = table.series.map({one: at for at, one in enumerate(names)})
        places["series"] = by_key if name == "series" else in_order
        shown["series"] = table.series.map(lambda one: one and names[one])
    shown["patient"] = table.patient.map(numbers.__getitem__)
    if name == "suggested":  # Its ranks are its order.
        return shown
    return shown.loc[places.sort_values(list(places), kind="stable").index].reset_index(drop=True)


def _reason(text: str, patient: str, items: Mapping[tuple[str, str], str], numbers: Mapping[str, str]) -> str:
    """A reason that starts with one of the patient's files starts with that file's item."""
    for colon in re.finditer(": ", text):
        if item := items.get((patient, text[: colon.start()])):
            return f"{item}: {redact(text[colon.end() :], numbers)}"
    return redact(text, numbers).removeprefix(f"{GAP}: ")
