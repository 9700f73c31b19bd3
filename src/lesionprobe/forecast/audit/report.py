"""The tables and the page of an audit of Cancer JEPA."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from lesionprobe.files.markdown import markdown_table, with_interval
from lesionprobe.forecast.audit.contrasts import Audit, verdict
from lesionprobe.statistics.intervals import mean_over_patients

# Each forecaster of the error table, as a model and condition of the table of losses.
_FORECASTERS = {
    "persistence": ("baseline", "persistence"),
    "shrinkage": ("baseline", "shrinkage"),
    "baseline": ("baseline", "M"),
    "cancer_jepa": ("complete", "M"),
}
_TITLES = {
    "correction": "The correction, on the patient's own baseline (the paper's audit)",
    "baseline": "The baseline",
    "complete": "The complete forecast",
}


def audit_tables(audits: Mapping[str, Audit], **labels: str) -> dict[str, pd.DataFrame]:
    """`losses`, `contrasts` and `errors` of all models, with a column for each of `labels`."""
    tables = {
        name: pd.concat(
            {model: getattr(audit, name) for model, audit in audits.items()}, names=["model"]
        ).reset_index("model")
        for name in ("losses", "contrasts")
    }
    errors = []
    for forecaster, (model, condition) in _FORECASTERS.items():
        losses = audits[model].losses
        for region, rows in losses[losses.condition == condition].groupby("region", sort=False):
            estimate = mean_over_patients(rows.loss.to_numpy(), rows.patient.to_numpy())
            errors.append(
                {"region": region, "forecaster": forecaster, **estimate.columns("mae"), "n": len(rows)}
            )
    return {
        name: table.assign(**labels) for name, table in (tables | {"errors": pd.DataFrame(errors)}).items()
    }


def forecast_findings(contrasts: pd.DataFrame) -> pd.DataFrame:
    """What the paper reports, the correction in the core, under the names that claims refer to."""
    rows = contrasts.query("model == 'correction' & region == 'core'")
    return rows.rename(
        columns={"encoder": "backbone", "contrast": "quantity", "estimate": "measured", "partition": "split"}
    )


def forecast_page(contrasts: pd.DataFrame, errors: pd.DataFrame) -> str:
    first = contrasts.iloc[0]
    gains = contrasts.query("model == 'correction' & contrast == 'anchor'").set_index("region")
    table = errors.pivot(index="region", columns="forecaster", values="mae").reindex(gains.index)[
        list(_FORECASTERS)
    ]
    core = contrasts[contrasts.region == "core"]
    cells = (
        core.assign(cell=[_thousandths(row) for _, row in core.iterrows()])
        .set_index(["contrast", "model"])
        .cell
    )
    parts = [
        "# Is the forecast personal?",
        f"Cohort: {first.cohort}; {first.n} {first.partition} patients in the core. Encoder: "
        f"{first.encoder}.",
        *(f"**{title}.** {verdict(core[core.model == model])}" for model, title in _TITLES.items()),
        "Only the last speaks for the forecast as a whole. The correction can gain from a patient's "
        "history just by undoing what the baseline copies from it.",
        "## Table 1: mean absolute error of the latent",
        "The gain is the baseline's error less Cancer JEPA's, in thousandths, with its 95% interval over "
        "patients.",
        markdown_table(
            ["region", "patients", *table.columns, "gain"],
            [
                [region, gains.n[region], *(f"{value:.4f}" for value in row), _thousandths(gains.loc[region])]
                for region, row in table.iterrows()
            ],
        ),
        "## Table 2: contrasts in the core",
        "In thousandths. Above 0, the patient's own input gives the lower error.",
        markdown_table(
            ["contrast", *_TITLES],
            [
                [name, *(cells.get((name, model), "–") for model in _TITLES)]
                for name in core.contrast.unique()
            ],
        ),
    ]
    return "\n\n".join(parts) + "\n"


def _thousandths(row: pd.Series) -> str:
    return with_interval(*1000 * np.array([row.estimate, row.ci_low, row.ci_high]))
