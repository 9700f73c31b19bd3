"""What the report holds of patients, from made-up tables whose ids are as short as 001."""

import json
import re

import pandas as pd
import pytest
from decoded import decoded, found
from reported_tables import depth_tables, detector_tables, series_table
from scipy.stats import spearmanr

from lesionprobe.files.tables import write_table
from lesionprobe.project.config import load_schema, resolve_config
from lesionprobe.report.numbered_record import numbered_record
from lesionprobe.report.numbered_tables import numbered_tables
from lesionprobe.report.numbering import key_name, patient_numbers, report_key
from lesionprobe.report.page import report_page
from lesionprobe.report.redaction import redact

IDS = [f"{number:03}" for number in range(1, 31)]
SHARED = (
    "warning: its patient has the same pixels as patient {}, which would leak between bank and evaluation "
    "(give them one id, or name one in cohort.exclude)"
)


def cohort():
    series = series_table().assign(patient=IDS, series=[f"quux{name}" for name in IDS])
    series["file"] = series["series_uid"] = [f"/home/quux/{name}.png" for name in IDS]
    series.loc[0, "reason"] = SHARED.format("002, 003")
    series.loc[1, ["status", "reason"]] = "refused", "/home/quux/002.png: it holds no finite value"
    series.loc[2, "reason"] = "its attributes are those of the row '003'"
    return series.assign(segments="Dr Quux", mask_checksum="quux", Born="19310203", scanner_="Quux")


def tables():
    series = cohort()
    searched = series[["patient", "series", "series_uid", "status", "reason"]].assign(reason="")
    searched.loc[1, "reason"] = series.reason[1]
    visits = pd.DataFrame({"patient": IDS, "key": series.series, "status": "excluded", "course": 1})
    outlined = {
        "candidate_series": searched.assign(outline=series.file, outlined_voxels=5),
        "candidates": searched[["patient", "series", "series_uid"]].assign(rank=1, sop_instance_uid="quux"),
        "suggested": searched[["patient", "series"]][:2],
        "forecast_patients": visits.assign(reason="forecast.cohort.exclude: Quux is 19310203 days old"),
    }
    return depth_tables([0.6, 0.8]) | {"series": series.assign(labelled=False)} | outlined


@pytest.mark.parametrize("identify", [False, True])
@pytest.mark.slow
def test_ids_paths_and_attributes_are_in_the_page_only_if_it_identifies(tmp_path, identify):
    for name, table in tables().items():
        write_table(table, tmp_path / f"{name}.tsv")
    page = report_page(list(tmp_path.glob("*.tsv")), [], {}, [], identify=identify)
    text = " ".join(text for _, text in decoded(page.encode()))
    assert found({"quux", "19310203"}, page.encode()) == ({"quux", "19310203"} if identify else set())
    assert set(re.findall(r"(?<![\d.])0\d\d\b", text)) == (set(IDS) if identify else set())
    assert page.count("it holds no finite value (1)") == 2
    assert "The detector ranked 30 candidates in 29 of 30 pictures, and drew an outline in 30." in page


def test_numbers_and_rows_follow_the_pixels_and_not_the_ids():
    given = tables()
    key = report_key(given["series"], given["forecast_patients"])
    numbers, shown = patient_numbers(key), numbered_tables(given, key)
    assert abs(spearmanr(range(30), [int(numbers[name][1:]) for name in IDS]).statistic) < 0.5
    for name in ("series", "candidates", "candidate_series"):
        assert shown[name].patient.tolist() == [f"#{number}" for number in range(1, 31)]
    assert shown["forecast_patients"].patient.tolist() == [f"#{number}" for number in range(31, 61)]
    reason = shown["series"].set_index("patient").reason[numbers["001"]]
    assert reason == SHARED.format(f"{numbers['002']}, {numbers['003']}")
    assert patient_numbers(report_key(given["series"][::-1].reset_index())) == numbers
    other = report_key(given["series"].assign(image_checksum="other pixels"), given["forecast_patients"])
    assert patient_numbers(other) != numbers and key_name(other) != key_name(key)


def test_a_table_that_is_not_listed_is_not_embedded():
    with pytest.raises(KeyError, match="slices"):
        numbered_tables({"slices": cohort()}, report_key(cohort()))
    assert "label_curve" in numbered_tables({"label_curve": detector_tables()["label_curve"]}, None)


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("its size (64, 48) is not the image's, (32, 32)", None),
        ("12 of its 400 voxels lie outside the image", None),
        ("its lesion mask covers 95% of a slice, so it may be inverted or be no lesion mask", None),
        ("its size (64, 64) is not that of Jane White.png, (32, 32)", "its size (64, 64) is not that of …"),
        ("its source series is absent (1.2.840.7)", "its source series is absent (…)"),
        ("it is damaged or cannot be read (/a/7 (1).png)", "it is damaged or cannot be read (…)"),
        ("case 12 slices.nii differs from 7 in 1931-02-03", "… differs from … in …"),
        ("cohort.exclude: it has 12 mm of Quux", "cohort.exclude: …"),
        ("Ein Text, den niemand kennt", "…"),
    ],
)
def test_a_reason_keeps_our_words_and_its_measures(message, shown):
    assert redact(message, {}) == (shown or message)


def test_no_setting_that_takes_free_text_keeps_it():
    """But for these, which name a part of the method."""
    named = {
        "figures.regions",
        "cohort.idc.collection",
        "detect.backbone",
        "forecast.encoder",
        "forecast.cohort.planted.modality",
    }
    named |= {"backbones.name", "backbones.architecture", "backbones.objective", "backbones.sha256"}
    named |= {"cohort.channel", "depth.strata", "depth.regions", "forecast.visits", "forecast.covariates"}

    def filled(node, path):
        if "properties" in node:
            return {name: filled(entry, [*path, name]) for name, entry in node["properties"].items()}
        text = f"<{'.'.join(path)}>:Name"
        if "enum" in node or "enum" in node.get("items", {}):
            return None
        if node.get("type") == "object":
            return {text: 1}
        return (
            [filled(node["items"], path)]
            if "items" in node
            else text * ("string" in node.get("type", "string"))
        )

    record = {"config": filled(load_schema(), []), "series": [], "user_code": {"<module>:Name": "0f"}}
    record["anatomy"] = {"name": "<module>:Name", "why": "The anatomy is <module>:Name."}
    assert set(re.findall("<(.*?)>", json.dumps(numbered_record(record, {})))) == named
    config = resolve_config({})
    assert numbered_record({"config": config, "series": []}, {})["config"]["depth"] == config["depth"]
