"""The forecast study on pictures, in folds and strata, and the report once the test patients are read."""

import numpy as np
import pytest
from picture_visits import write_visit
from workdir import TINY, Workdir

CONFIG = {
    "studies": ["forecast"],
    "backbones": [TINY],
    "forecast": {
        "cohort": {"source": "sheet", "path": "visits.csv"},
        "folds": 2,
        "stratum": "arm",
        "encoder": "tiny",
        "baseline": {"folds": 3},
        "correction": {"width": 8, "epochs": 1},
        "audit": {"permutations": 2},
    },
}
ARMS = ["Drug", "none", "drug", "none"]
SIDES = ["train"] * 8 + ["validation"] * 4 + ["test"] * 4


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Every lesion's radius grows by a quarter at each visit. The first patient missed T1."""
    study, rows = (
        Workdir(tmp_path_factory.mktemp("folds"), CONFIG),
        ["patient,visit,day,image,mask,split,arm"],
    )
    for person, side in enumerate(SIDES):
        for number, label in enumerate(("T0", "T1" if person else "T2", "T3")):
            files = write_visit(
                study.path, f"{person}{label}", person, 10 * 1.25**number, 2 * number, seed=number
            )
            rows.append(f"P{person},{label},{100 * number},{files},{side},{ARMS[person % 4]}")
    (study.path / "visits.csv").write_text("\n".join(rows))
    study.run()
    return study


def test_all_but_the_test_patients_are_audited_in_folds_and_strata(study):
    patients = study.table("forecast_patients").set_index("patient")
    assert patients.status.value_counts().to_dict() == {"ok": 12, "held back": 4}
    assert patients.visits["P0"] == "T0 | T2 | T3"
    assert len(list(study.path.glob("results/forecast/visits/*"))) == 12
    losses = study.table("forecast_losses").drop_duplicates("patient")
    assert losses.groupby(["stratum", "fold"]).size().tolist() == [3] * 4
    assert set(study.table("contrasts").query("region == 'core' & contrast == 'change'").n) == {12}
    assert set(study.table("forecast_strata").query("region == 'core'").n) == {6}
    errors = study.table("forecast_sizes").set_index("forecaster").error
    assert errors[["unchanged", "cohort_trend", "own_trend"]].tolist() == pytest.approx(
        [2 * np.log(1.25), 0, 0], abs=0.04
    )


def test_the_report_leads_with_the_test_patients_while_they_are_of_its_settings(study):
    def report():
        return (study.path / "results/report.html").read_text(encoding="utf-8")

    assert "the test patients of" not in report()
    study.run("forecast_test")
    assert 0 < report().index("the test patients of") < report().index("patients, in folds")
    study.configure(CONFIG | {"forecast": CONFIG["forecast"] | {"audit": {"permutations": 3}}})
    assert "held_back=_test" not in study.run("report")
    assert "the test patients of" not in report()
