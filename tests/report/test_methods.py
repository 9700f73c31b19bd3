import hashlib
import json
from dataclasses import asdict

import pandas as pd
import pytest
import yaml
from reported_tables import series_table
from workdir import ROOT

from lesionprobe.anatomy.choice import choose_anatomy
from lesionprobe.project.config import resolve_config
from lesionprobe.report.methods import methods_text
from lesionprobe.report.provenance import provenance, what_ran


def ran(config, checks=None, segments=""):
    result = pd.DataFrame({"scorer": ["knn"], "auroc": 0.7, "grid": 14})
    return what_ran(series_table("CT", slices=9).assign(segments=segments), result, config["cohort"], checks)


def record(patients, weights, given=None, modality="CT", terms=""):
    series = [{"patient": patient, "modality": modality} for patient in patients]
    made = provenance("depth", resolve_config(given or {}), series, {}, [], terms)
    return made | {
        "weights": weights,
        "ran": ran(made["config"]),
        "anatomy": asdict(choose_anatomy(made["config"]["cohort"]["anatomy"].replace("auto", "chest"), [])),
        "judged": [
            {"split": split, "n_patients": 2, "n_positive": 5, "n_negative": 1000}
            for split in made["config"]["depth"]["splits"]
        ],
        "compute": [{"precision": "float32", "hardware": "a CPU", "torch": "2"}],
    }


def test_each_source_is_cited_once_and_in_order():
    weights = {"dinov2-small": "a", "mae-base": "b", "dinov2-base": "c", "vit-base-untrained": "untrained"}
    given = {"seeds": [3, 4], "depth": {"k": 7, "splits": ["holdout"]}}
    paragraph, _, *references = methods_text(record(["LIDC-IDRI-0001"] * 2, weights, given)).splitlines()
    assert [line.split()[1] for line in references] == ["Armato", "Fedorov", "Oquab", "He"]
    assert (
        "dinov2-small [3], mae-base [4], dinov2-base [3] and vit-base-untrained (seeded random" in paragraph
    )
    for words in ("LIDC-IDRI [1, 2]", "the 7 nearest", "kept apart", "seeds 3 and 4", "-1000 and 400"):
        assert words in paragraph


@pytest.mark.parametrize(("window", "words"), [(None, "-160 and 240"), ([0, 90], "0 and 90")])
def test_the_window_is_the_anatomys_unless_one_is_stated(window, words):
    given = {"cohort": {"anatomy": "generic"}, "input": {"window": window}}
    assert f"CT intensities were clipped at {words} HU." in methods_text(record(["A"], {"mine": "a"}, given))


def test_what_is_the_users_own_is_left_for_them_to_cite():
    text = methods_text(record(["A", "B"], {"mine": "a"}, modality="MR"))
    paragraph, _, lacking = text.splitlines()
    assert paragraph.startswith("We studied 2 patients. ") and "[" not in paragraph
    assert lacking == "For you to add: where the data come from, and their approval; the source of mine."
    assert "percentile" in text and "clipped" not in text and "[1]" not in text


@pytest.mark.parametrize(
    ("preset", "patient", "cited"),
    [
        ("breast", "001", "from BrEaST [1]"),
        ("glioma", "TCGA_HT_7686_19950629", "from TCGA-LGG [1]"),
        ("sarcoma-nifti", "STS_025", "sarcoma collection [1]"),
        ("glioma", "mine", "We studied 1 patient. "),
    ],
)
def test_a_presets_collection_is_cited_unless_the_patients_are_others(preset, patient, cited):
    given = yaml.safe_load((ROOT / f"configs/{preset}.yaml").read_text(encoding="utf-8"))
    made = record([patient], {"mine": "a"})
    made["config"]["cohort"] |= given["cohort"]
    text = methods_text(made)
    assert cited in text and "own data" not in text


@pytest.mark.parametrize(("recall", "words"), [(1, "every exact neighbour"), (0.9876, "at least 98.7%")])
def test_a_search_is_called_approximate_only_if_it_was(recall, words):
    made = record(["A"], {"mine": "a"}, {"depth": {"search": "approximate"}})
    text = methods_text(made | {"ran": ran(made["config"], pd.DataFrame({"recall": [1, recall]}))})
    assert words in text and ("approximate" in text) == (recall < 1)


def test_a_search_that_ran_exactly_is_called_exact_whatever_was_asked_for():
    made = record(["A"], {"mine": "a"}, {"depth": {"search": "approximate"}})
    checks = pd.DataFrame({"recall": [1.0, 1.0], "method": "exact"})
    assert "exact search" in methods_text(made | {"ran": ran(made["config"], checks)})


def test_it_gives_the_channel_and_the_merged_classes_and_claims_no_more_than_was_done():
    given = {"cohort": {"channel": "green", "organ_segments": ["liver"]}}
    made = record(["A"], {"resnet18": "a"}, modality="OT")
    made["config"]["cohort"] |= given["cohort"]
    text = methods_text(made | {"ran": ran(made["config"], segments="core | oedema | liver")})
    for words in (
        "Only the channel green",
        "segments (up to 2), their union",
        " Intensities were scaled",
        "resnet18 [1]",
    ):
        assert words in text
    assert "convolutional stage's feature map" in text and "Those of single blocks do not." in text


def test_downloaded_data_is_cited_as_the_archive_asks():
    text = methods_text(record(["X"], {"mine": "a"}, terms="A title\nLicence: CC BY\nCite: Its authors.\n"))
    assert "[1] Its authors.\n[2] Fedorov A et al. National Cancer Institute" in text


def test_jobs_on_different_machines_are_all_recorded(tmp_path):
    for number, precision in enumerate(["float32", "bfloat16", "float32"]):
        (tmp_path / f"{number}.json").write_text(json.dumps({"precision": precision}))
    (tmp_path / "3d.pth").write_bytes(b"weights")
    weights = {"3dino": tmp_path / "3d.pth"}
    made = provenance(
        "forecast_test", resolve_config({"forecast": {"seed": 5}}), [], weights, tmp_path.glob("*.json")
    )
    assert made["compute"] == [{"precision": "bfloat16"}, {"precision": "float32"}]
    assert (made["seeds"], made["weights"]) == ([5], {"3dino": hashlib.sha256(b"weights").hexdigest()})
