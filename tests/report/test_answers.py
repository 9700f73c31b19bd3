"""The first screen of made-up studies."""

import numpy as np
import pandas as pd
import pytest
from reported_tables import NAME, around, depth_tables, detector_tables, series_table

from lesionprobe.figures.outline_examples import chosen_examples
from lesionprobe.files.tables import write_table
from lesionprobe.report.answers import answers
from lesionprobe.report.run_summary import run_summary

WHICH, RULE = "Which encoder and block should I use?", "Does that beat a simple rule without an encoder?"
OUTLINES, LABELS = "How good are the outlines?", "Will more labels pay?"


def two_backbones(peak, other, control=0.5, error=0.05):
    tables = depth_tables([0.5, peak, 0.6], control, error)
    rival = depth_tables([other, 0.5, 0.5], control, error)["curves"].assign(backbone="rival")
    leads = (("net", "rival", peak - other), ("rival", "net", other - peak))
    backbones = pd.DataFrame(
        NAME
        | {"backbone": name, "rival": theirs, "scorer": "knn", "region": "all"}
        | around("lead", lead, error)
        for name, theirs, lead in leads
    )
    return tables | {
        "curves": pd.concat([rival, tables["curves"]], ignore_index=True),
        "backbones": backbones,
    }


def outlined(dice, error, control, patients=30):
    tables = detector_tables() | {"series": series_table()}
    row = {"region": "all", "n_dice": patients}
    tables["detection"] = pd.DataFrame(
        row | {"detector": name} | around("dice", value, error) | around("dice_lead", dice - value, error)
        for name, value in (("default", dice), ("dark", control), ("random", 0))
    )
    return tables


def test_a_clear_winner_is_named_with_its_block():
    assert dict(answers(two_backbones(0.9, 0.7))) == {
        WHICH: "To spot lesions without masks: net at block 2, which scores a lesion above healthy tissue "
        "90% (likely 85 to 95) of the time. On the same patients it beats rival.",
        RULE: "Without masks, yes. The best such rule is darkness alone, with 50%.",
    }


def test_a_tie_is_called_one():
    text = dict(answers(two_backbones(0.64, 0.62)))[WHICH]
    assert text.endswith("The data cannot tell it from rival, or from block 3.") and "beats" not in text


@pytest.mark.parametrize(
    ("control", "words"), [(0.99, "no, the rule is better"), (0.92, "the data cannot tell")]
)
def test_a_control_that_wins_is_said_to(control, words):
    assert dict(answers(two_backbones(0.9, 0.7, control)))[RULE].startswith(f"Without masks, {words}.")


def test_each_use_gets_its_own_backbone():
    tables = two_backbones(0.9, 0.7, control=0.96)
    taught = depth_tables([0.6, 0.7, 0.99], 0.96, 0.01)["curves"].assign(
        backbone="rival", scorer="supervised"
    )
    found = dict(answers(tables | {"curves": pd.concat([tables["curves"], taught], ignore_index=True)}))
    assert "To train on your masks: rival at block 3, which reaches 99% (likely 98 to 100)." in found[WHICH]
    assert found[RULE].startswith("Without masks, no, the rule is better. Taught by masks, yes.")


@pytest.mark.parametrize(
    ("dice", "error", "control", "start", "end"),
    [
        (
            0.001,
            0.001,
            0.3,
            "Useless. On 30 patients",
            "That is worse than the best simple rule, darkness alone, which has 0.30.",
        ),
        (
            0.85,
            0.03,
            0.3,
            "Good. On 30 patients",
            "That beats the best simple rule, darkness alone, which has 0.30.",
        ),
        (
            0.55,
            0.25,
            0.5,
            "Poor to good. On 30",
            "That cannot be told from the best simple rule, darkness alone, which has 0.50.",
        ),
    ],
)
def test_outlines_are_graded_by_their_interval(dice, error, control, start, end):
    text = dict(answers(outlined(dice, error, control)))[OUTLINES]
    assert (
        text.startswith(start)
        and text.endswith(end)
        and f"is {dice:.2f} (likely {dice - error:.2f} to" in text
    )


def test_one_judged_patient_tells_nothing():
    found = dict(answers(two_backbones(0.9, 0.7, error=np.nan) | outlined(0.9, np.nan, 0.3, patients=1)))
    assert found[WHICH].startswith("The data cannot tell, since only one patient") and RULE not in found
    assert found[OUTLINES].startswith("The data cannot tell, since only one patient is judged.")
    assert "Good" not in found[OUTLINES] and "nan" not in str(found)


def test_without_masks_only_the_block_of_synthetic_lesions_is_given():
    assert dict(answers(depth_tables([np.nan] * 3))) == {
        WHICH: "No lesion is outlined, so the data cannot tell. "
        "Synthetic lesions are found best at block 1 of net."
    }


@pytest.mark.parametrize(
    ("dice", "taught", "text"),
    [
        ((0.5, 0.7), 0, "Yes. With 5 outlined patients the overlap is 0.70, against 0.50 with none."),
        (
            (0.5, 0.7),
            3,
            "Perhaps. The detector has learnt from 3. "
            "With 5 outlined patients the overlap is 0.70, against 0.50 with none.",
        ),
        ((0.5, 0.52), 0, "The data cannot tell. Up to 5 outlined patients bring no sure gain."),
        ((0.5, 0.7), 5, "Probably: the overlap still rose from 0 to 5 outlined patients."),
        ((0.5, 0.52), 5, "There was no sure gain from 0 to 5 outlined patients."),
    ],
)
def test_more_labels_pay_only_if_the_curve_shows_it(dice, taught, text):
    tables = detector_tables(dice) | {"series": series_table(), "taught": pd.DataFrame(index=range(taught))}
    assert dict(answers(tables))[LABELS] == text


@pytest.mark.parametrize(
    ("above", "start"),
    [
        (["patient", "prior", "change"], "Yes."),
        (["patient", "prior"], "Only as far as anatomy"),
        ([], "Nothing shows"),
    ],
)
def test_a_forecast_is_personal_only_if_a_change_goes_on(above, start):
    rows = pd.DataFrame({"contrast": ["patient", "prior", "change", "anchor"], "ci_high": [9, 9, 9, -1]})
    rows = rows.assign(
        model="complete", region="core", n=15, partition="test", ci_low=rows.contrast.isin(above) - 0.5
    )
    ((_, text),) = answers(
        {"contrasts": rows.assign(ci_low=1, partition="validation"), "contrasts_test": rows}
    )
    assert text.startswith(start) and "is worse than a linear forecast" in text and "held back" in text


def test_examples_are_the_ends_and_the_middle_of_the_judged_lesions():
    rows = pd.DataFrame(
        {"dice": np.arange(21) / 20, "series": list("abcdefghijklmnopqrstu"), "size_error": 0.1}
    )
    rows = rows.assign(source="automatic", confidence=-rows.dice)
    healthy = rows[:1].assign(series="z", size_error=np.nan)

    def chosen(table):
        return chosen_examples(table).groupby("kind").series.sum().to_dict()

    assert chosen(pd.concat([healthy, rows])) == {"best": "uts", "typical": "lkj", "worst": "cba"}
    assert chosen(rows.assign(size_error=np.nan))["best"] == "abc" and chosen(rows[:2]) == {"typical": "ab"}


def test_a_run_ends_with_its_own_targets_findings_what_was_left_out_and_where_to_look(tmp_path):
    (folder := tmp_path / "results/tables").mkdir(parents=True)
    tables = depth_tables([0.6, 0.9]) | outlined(0.85, 0.03, 0.3)
    tables["series"].loc[:1, ["status", "reason"]] = "refused", "it is empty"
    for name, table in tables.items():
        write_table(table, folder / f"{name}.tsv")
    text = run_summary(tmp_path, ["detect"])
    assert OUTLINES in text and WHICH not in text and "Refused series: 2\n  2: it is empty" in text
    assert "detection.tsv" in text and "lesionprobe run report" in text
    assert WHICH in run_summary(tmp_path, []) and OUTLINES not in run_summary(tmp_path, ["ingest"])
