"""The tables and the page of an audit of Cancer JEPA."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from lesionprobe.base.cohort_label import PLANTED_NOTE, SEMI_SYNTHETIC, cohort_words
from lesionprobe.files.markdown import Document, Heading, Part, Table, number, with_interval
from lesionprobe.forecast.audit.by_patient import SIZE
from lesionprobe.forecast.audit.contrasts import Audit, verdict
from lesionprobe.forecast.audit.power import POWER
from lesionprobe.forecast.cohort import UNCOVERED
from lesionprobe.statistics.intervals import mean_over_patients

# Each forecaster of the error table, as a model and condition of the table of losses.
_FORECASTERS = {
    "persistence": ("baseline", "persistence"),
    "shrinkage": ("baseline", "shrinkage"),
    "baseline": ("baseline", "M"),
    "cancer_jepa": ("complete", "M"),
}
# The tables `forecast_<name>.tsv` that `forecast_page` takes after the contrasts.
PAGE_TABLES = ("errors", "patients", "kept", "power", "strata", "sizes")
_SIZE_COLUMNS = ["forecaster", "error", "ci_low", "ci_high", "median", "gain", "gain_low", "gain_high", "n"]
_TITLES = {
    "correction": "The correction, on the patient's own baseline (the paper's audit)",
    "baseline": "The baseline",
    "complete": "The complete forecast",
}


def audit_tables(audits: Mapping[str, Audit], **labels: str) -> dict[str, pd.DataFrame]:
    """`losses`, `contrasts`, `strata`, `errors` and `sizes`, with a column for each of `labels`."""
    tables = {
        name: pd.concat(
            {model: getattr(audits[model], name) for model in _TITLES}, names=["model"]
        ).reset_index("model")
        for name in ("losses", "contrasts", "strata")
    }
    tables["strata"] = tables["strata"].reindex(columns=["stratum", *tables["contrasts"].columns])
    tables["sizes"] = pd.DataFrame(_size_errors(audits.get(SIZE)), columns=_SIZE_COLUMNS)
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


def _size_errors(audit: Audit | None) -> Iterator[dict[str, Any]]:
    """Each forecast's error of the size's logarithm, and by how much that of Cancer JEPA is lower."""
    for name, rows in audit.losses.groupby("condition", sort=False) if audit else ():
        assert audit
        errors = mean_over_patients(rows.loss.to_numpy(), rows.patient.to_numpy()).columns("error")
        gain = (
            audit.contrasts[audit.contrasts.contrast == name][["estimate", "ci_low", "ci_high"]]
            .to_numpy()
            .ravel()
        )
        gains = dict(zip(("gain", "gain_low", "gain_high"), gain, strict=False))
        yield {
            "forecaster": "cancer_jepa" if name == "M" else name,
            **errors,
            "median": rows.loss.median(),
            **gains,
            "n": len(rows),
        }


def forecast_findings(contrasts: pd.DataFrame) -> pd.DataFrame:
    """The correction's contrasts as claims name them: `anchor` in the core, and `anchor_bed` in the bed."""
    rows = contrasts.query("model == 'correction'")
    rows = rows.assign(contrast=rows.contrast + ("_" + rows.region).replace("_core", ""))
    return rows.rename(
        columns={"encoder": "backbone", "contrast": "quantity", "estimate": "measured", "partition": "split"}
    )


def forecast_page(
    contrasts: pd.DataFrame,
    errors: pd.DataFrame,
    patients: pd.DataFrame | None = None,
    kept: pd.DataFrame | None = None,
    power: pd.DataFrame | None = None,
    strata: pd.DataFrame | None = None,
    sizes: pd.DataFrame | None = None,
) -> Document:
    """From `contrasts.tsv` and the tables `forecast_<name>.tsv`."""
    first = contrasts.iloc[0]
    gains = contrasts.query("model == 'correction' & contrast == 'anchor'").set_index("region")
    table = errors.pivot(index="region", columns="forecaster", values="mae").reindex(gains.index)[
        list(_FORECASTERS)
    ]
    core = contrasts[contrasts.region == "core"]
    parts: list[Part] = [
        f"Cohort: {cohort_words(first.cohort)}; {first.n} {first.partition} patients in the core. Encoder: "
        f"{first.encoder}.",
        *([PLANTED_NOTE] if first.cohort.startswith(SEMI_SYNTHETIC) else []),
        *(f"{title}. {verdict(core[core.model == model])}" for model, title in _TITLES.items()),
        "Only the last speaks for the forecast as a whole. The correction can gain from a patient's "
        "history just by undoing what the baseline copies from it.",
        Heading("Table 1: mean absolute error of the latent"),
        "The gain is the baseline's error less Cancer JEPA's, in thousandths, with its 95% interval over "
        "patients.",
        Table(
            ["region", "patients", *table.columns, "gain"],
            [
                [region, gains.n[region], *(f"{value:.4f}" for value in row), _thousandths(gains.loc[region])]
                for region, row in table.iterrows()
            ],
        ),
        Heading("Table 2: contrasts in the core"),
        "In thousandths. Above 0, the patient's own input gives the lower error.",
        _contrast_table(core),
        "`change` is above 0 only if the forecast gains from carrying the patient's earlier change on. Its "
        "reference is helped by the target, so it lies below 0 where there is no such gain.",
    ]
    if "response" in set(core.contrast):
        parts.append(
            "`response` replaces the history by that of another course of the same patient. The anatomy "
            "stays, so it measures the planted change alone."
        )
    if strata is not None and len(strata):
        parts += _strata(strata.query("model == 'complete' & region == 'core'"))
    if sizes is not None and len(sizes):
        parts += _sizes(sizes)
    if patients is not None and kept is not None:
        parts += [*_registration(patients), *_coverage(patients, kept)]
    if power is not None:
        parts += _power(power.query("model == 'complete' & region == 'core'"))
    return Document("Is the forecast personal?" + " The test patients" * (first.partition == "test"), parts)


def _contrast_table(core: pd.DataFrame) -> Table:
    cells = {(row.contrast, row.model): _thousandths(row) for _, row in core.iterrows()}
    return Table(
        ["contrast", *_TITLES],
        [[name, *(cells.get((name, model), "–") for model in _TITLES)] for name in core.contrast.unique()],
    )


def _strata(core: pd.DataFrame) -> Iterator[Part]:
    yield Heading("The complete forecast in each stratum")
    yield "In the core, in thousandths. Donors and Prior are of the patient's own stratum, here and above."
    yield Table(
        ["stratum", "patients", *core.contrast.unique()],
        [
            [name, own.n.iloc[0], *(_thousandths(row) for _, row in own.iterrows())]
            for name, own in core.groupby("stratum")
        ],
    )


def _sizes(sizes: pd.DataFrame) -> Iterator[Part]:
    beaten = sizes.forecaster[sizes.gain_low > 0]
    yield Heading("Against plain forecasts of the size")
    yield (
        f"The absolute error of the logarithm of the lesion's last size, in the {sizes.n.iloc[0]} "
        "patients with three masks. Cancer JEPA's size is read from its latent by a linear map. It beats "
        f"{', '.join(f'`{name}`' for name in beaten) or 'none of the plain forecasts'}."
    )
    yield Table(
        ["forecast", "mean error", "median", "gain of Cancer JEPA"],
        [
            [
                row.forecaster,
                with_interval(row.error, row.ci_low, row.ci_high),
                number(row["median"]),
                with_interval(row.gain, row.gain_low, row.gain_high),
            ]
            for _, row in sizes.iterrows()
        ],
    )


def _registration(patients: pd.DataFrame) -> Iterator[Part]:
    if "second_error_mm" in patients:
        mm, degrees = (
            patients[[f"second_error_{unit}", f"future_error_{unit}"]].dropna().to_numpy().ravel()
            for unit in ("mm", "degrees")
        )
        yield Heading("Registration")
        yield (
            f"The planted motion was recovered within 1 mm and 1° for {np.sum((mm <= 1) & (degrees <= 1))} "
            f"of {len(mm)} visits. The largest errors were {mm.max():.1f} mm and {degrees.max():.1f}°."
        )


def _coverage(patients: pd.DataFrame, kept: pd.DataFrame) -> Iterator[Part]:
    partition, uncovered = kept.partition.iloc[0], patients[patients.reason.str.endswith(UNCOVERED)]
    audited, trained = (np.sum(uncovered.partition == name) for name in (partition, "train"))
    if partition == "cross-validated":
        audited, trained = trained, 0
    yield Heading("Patients excluded by their future image")
    yield (
        "The paper's coverage rule excludes a patient whose later lesion leaves the cube around the first. "
        "Nobody knows that at the time of a forecast, and it removes lesions that grow or spread."
    )
    if not audited:
        yield f"It excluded none of the {partition} patients here, so keeping them changes nothing."
    else:
        core = kept[kept.region == "core"]
        yield (
            f"Here it made {audited} exclusion{'s' * int(audited > 1)} among the {partition} patients. With "
            f"those kept, the core has {core.n.iloc[0]} patients and the contrasts below. For the complete "
            f"forecast: {verdict(core[core.model == 'complete'])}"
        )
        yield _contrast_table(core)
    if trained:
        yield (
            f"It made {trained} among the training patients. To fit the model with them, raise "
            "`forecast.crop.coverage_voxels`."
        )


def _power(power: pd.DataFrame) -> Iterator[Part]:
    if len(power):
        yield Heading("How many patients a new study needs")
        yield (
            f"Audited patients for a chance of {POWER:.0%} that the complete forecast's interval in the "
            "core lies above 0. The effect is in thousandths, and its size in standard deviations between "
            "patients. The range allows for how roughly this audit knows that deviation. Training patients "
            "come on top."
        )
        yield Table(
            ["contrast", "effect", "size", "patients"],
            [
                [
                    row.contrast,
                    number(1000 * row.effect) + " (observed)" * row.observed,
                    f"{row['size']:.2f}",
                    _needed(row),
                ]
                for _, row in power.sort_values(["contrast", "size"]).iterrows()
            ],
        )


def _needed(row: pd.Series) -> str:
    middle, low, high = (
        f"{count:,.0f}" if np.isfinite(count) else "over a million"
        for count in (row.patients, row.patients_low, row.patients_high)
    )
    return f"{middle} ({low} to {high})" if row.effect > 0 else "–"


def _thousandths(row: pd.Series) -> str:
    return with_interval(*1000 * np.array([row.estimate, row.ci_low, row.ci_high]))
