"""Captions, methods and lists name only what ran."""

import re

import numpy as np
import pandas as pd
import pytest
from reported_tables import depth_tables, detector_tables, series_table

from lesionprobe.files.tables import write_table
from lesionprobe.project.config import resolve_config
from lesionprobe.report.captions import alignment_title, caption
from lesionprobe.report.findings import findings
from lesionprobe.report.left_out import left_out, notes_on_used
from lesionprobe.report.methods import methods_text
from lesionprobe.report.page import report_page
from lesionprobe.report.provenance import provenance, what_ran

FIGURES = [f"fig{number}_name" for number in range(1, 14) if number != 8]
OF_THE_CHEST = ["lung", "nodule", "slice", "scan", "voxel", "clipped", "attention", "supervised", "Implanted"]
DETECTOR = {"views": ["axial"], "blocks": [6], "probe": {"hidden": 0}, "dice_by_features": {}, "labelled": 0}
DETECTOR |= {"head": {"kind": "linear", "refined": False, "thresholds": [0.3, 0.1, 0.2, 0.8, True]}}
DETECTOR |= {"fitted_on": "own data, 30 patients", "networks": False}


def words(tables, noun, canvas_px):
    series = tables["series"]
    texts = [caption(name, tables) for name in FIGURES] + [alignment_title(series), str(findings(tables))]
    positive = int(series.lesion_voxels.sum())
    for study, result in (("depth", "depth"), ("detect", "detection")):
        record = provenance(study, resolve_config({}), series.to_dict("records"), {}, []) | {
            "weights": {"net": "a"},
            "anatomy": {"name": "generic", "why": "", "window": [-160, 240]},
            "compute": [{"precision": "float32", "hardware": "a CPU", "torch": "2"}],
            "judged": [{"split": "crossfit", "n_patients": 30, "n_positive": positive, "n_negative": 99}],
            "detector": DETECTOR | {"traits": {"noun": noun, "in_3d": not canvas_px}, "side_px": canvas_px},
            "ran": what_ran(series, tables[result], resolve_config({})["cohort"]),
        }
        texts.append(methods_text(record))
    return " ".join(texts)


def test_a_cohort_of_pictures_gets_no_word_of_the_chest():
    text = words(depth_tables([0.6, 0.8]) | detector_tables(), "mass", 336)
    absent = [*OF_THE_CHEST, "approximate", "mirrored", "backbones", "own data", "series"]
    assert [word for word in absent if word in text] == []
    assert "Each picture was padded" in text and "synthetic mass" in text
    assert "cut at 30% of its peak" in text and "each of 30 patients with a lesion" in text


def test_a_chest_cohort_gets_them_all():
    tables = depth_tables([0.6, 0.8], region="lung", control_name="supervised") | detector_tables()
    tables["series"] = series_table("CT", slices=40)
    tables["sweep"] = pd.DataFrame({"lesions": ["real", "implanted"], "peak": 0.8})
    tables["pruning"] = pd.DataFrame({"policy": ["attention", "rarity"], "miss_rate": 0.1})
    text = words(tables, "nodule", None)
    assert [word for word in OF_THE_CHEST if word not in text] == []
    assert "picture" not in text


def test_without_masks_nothing_is_said_to_be_judged():
    tables = depth_tables([np.nan] * 2) | detector_tables()
    tables["detection"][["dice", "auroc", "cpm"]] = np.nan
    text = words(tables, "mass", 336)
    assert "no AUROC was computed" in text and "it was not judged" in text and "are empty" in text
    assert not re.search("AUROC was computed over|Dice was|FROC|its outline|including the best", text)


@pytest.mark.parametrize(("edits", "named"), [(["shuffled"], False), (["implant", "shuffled"], True)])
def test_the_test_of_cause_names_the_controls_that_it_had(edits, named):
    text = caption("fig7_cause", {"cause": pd.DataFrame({"removed": edits, "auroc": 0.7})})
    assert text.endswith("it also tries shuffling half of the tokens.") and ("synthetic" in text) == named


def test_used_images_are_not_left_out_and_reasons_are_grouped():
    series = series_table(reason="it is in colour")
    series.loc[:2, "status"] = "refused"
    series.loc[:2, "reason"] = ["it is empty", "p1.png: it is cut short", "p2.png: it is cut short"]
    series.loc[3, "labelled"] = False
    (refused,) = left_out({"series": series})
    assert refused.groups == [
        ("it is cut short", ["p1, p1.png", "p2, p2.png"]),
        ("it is empty", ["p0, p0.png"]),
    ]
    assert [(one.title, one.total, len(one.groups)) for one in notes_on_used({"series": series})] == [
        ("Used without a mask", 1, 1),
        ("Read with a note", 27, 1),
    ]


def test_the_page_links_to_an_explorer_or_says_how_to_make_one(tmp_path):
    for name, table in (depth_tables([0.6, 0.8]) | {"series": series_table(reason="in colour")}).items():
        write_table(table, tmp_path / f"{name}.tsv")
    given = list(tmp_path.glob("*.tsv")), [], {}, []
    without, linked = (report_page(*given, link, identify=True) for link in ("", "explorer/index.html"))
    assert "<code>lesionprobe run explorer</code>" in without and "explorer/index.html" not in without
    assert 'href="explorer/index.html"' in linked and "run explorer" not in linked
    omitted, _, noted = without.partition('id="left-out"')[2].partition('id="notes"')
    assert "p0.png" in noted and "p0.png" not in omitted


def test_notes_that_differ_only_in_their_row_of_attributes_are_one_group():
    series = series_table()
    series["reason"] = [
        f"its attributes are those of the row '{name}_'; it is grey" for name in series.patient
    ]
    ((_, ((reason, names),)),) = notes_on_used({"series": series})
    assert reason == "its attributes are those of the row named beside it; it is grey"
    assert names[1] == "p1, p1.png, row 'p1_'"
