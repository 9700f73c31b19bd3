"""Made-up tables get the sentences that their intervals allow."""

import re

import numpy as np
import pandas as pd
import pytest
import yaml
from reported_tables import depth_tables, detector_tables
from workdir import ROOT

from lesionprobe.project.config import resolve_config
from lesionprobe.report.findings import findings
from lesionprobe.report.next_steps import next_steps

RISING = [0.6, 0.7, 0.8, 0.9]


def sentences(tables):
    return findings(tables)["Where lesions live in net (30 patients)"]


def steps(tables, explorer=False):
    return " ".join(next_steps(tables, explorer))


@pytest.mark.parametrize(
    ("aurocs", "shape"),
    [
        (RISING, "rises with depth"),
        (RISING[::-1], "falls with depth"),
        ([0.6, 0.9, 0.8, 0.7], "peaks at block 2: it rises and then falls"),
        ([0.71, 0.72, 0.7, 0.71], "shows no certain rise or fall with depth"),
        ([0.67, 0.75, 0.84, 0.82], "is higher at block 3 than at the first"),
        ([0.8, 0.82, 0.84, 0.7], "is lower at the last block than at block 3"),
        ([0.9, 0.5, 0.6, 0.8], "is lower at the last block than at block 1"),
        ([0.85, 0.6, 0.7, 0.84], "dips at block 2, but neither end is shown to be below the best block"),
    ],
)
@pytest.mark.slow
def test_the_shape_follows_the_intervals(aurocs, shape):
    first = sentences(depth_tables(aurocs))[0]
    assert first.startswith(f"The nearest-neighbour score's AUROC {shape}. It is {aurocs[0]:.3f}")
    assert re.search(rf"{max(aurocs):.3f} \([^)]*\) at its best block \({np.argmax(aurocs) + 1}\)", first)
    assert f"{min(aurocs):.3f} (" in first


def test_an_unresolved_side_and_the_tied_blocks_are_named():
    _, changes, ties, *_ = sentences(depth_tables([0.67, 0.75, 0.84, 0.82]))
    assert "first block is 0.170 (0.120 to 0.220);" in changes
    assert "last block is 0.020 (-0.030 to 0.070), which may be noise" in changes
    assert ties.endswith("Any of blocks 3 and 4 may be the best.")


@pytest.mark.parametrize(
    ("control", "error", "words"),
    [
        (0.6, 0.05, "beats"),
        (0.99, 0.05, "is below"),
        (0.93, 0.05, "cannot be told from"),
        (0.6, np.nan, "cannot be tested against"),
    ],
)
def test_a_control_goes_by_its_interval(control, error, words):
    whole, narrow = (one for one in sentences(depth_tables(RISING, control, error)) if "control" in one)
    assert whole.startswith("Over all patches, the best block (4)") and narrow.startswith("In the field")
    assert all(f"{words} the strongest control, dark, at {control:.3f}" in one for one in (whole, narrow))


def test_without_intervals_no_shape_is_claimed():
    found = findings(depth_tables(RISING, error=np.nan))
    text = str(found)
    assert "its shape is unresolved" in text and "lesions in at least two patients" in text
    assert not re.search(r"rises|falls|worse|as good|\bnan\b", text)


def test_one_block_is_no_curve():
    found = findings(depth_tables([0.8]))
    assert "one block, so there is no curve" in str(found)
    assert not re.search("rise|fall|chooses|blocks apart", str(found))


def test_without_masks_the_choice_of_block_and_the_way_on_remain():
    tables = depth_tables([np.nan] * 4)
    assert sentences(tables) == [
        "No AUROC can be computed: it needs outlined lesions.",
        "Without labels, the run chooses block 1, where synthetic lesions are found best.",
    ]
    assert "add masks" in steps(tables) and "run outline" in steps(tables)
    assert "run detect" not in steps(tables)


def test_the_tables_of_the_first_release_still_give_findings():
    tables = depth_tables(RISING[::-1])
    del tables["depth"], tables["curves"], tables["series"]
    tables["cross_objective"] = tables["cross_objective"].filter(regex="^(?!rise|peak_blocks|scorer)")
    assert "is lower at the last block than at block 1" in sentences(tables)[0]


@pytest.mark.slow
def test_the_next_steps_are_chosen_from_the_results():
    rising, falling, flat = depth_tables(RISING), depth_tables(RISING[::-1]), depth_tables([0.7, 0.71])
    assert "`heat_maps: {blocks: [4]}`" in steps(rising) and "heat_maps: {" not in steps(falling)
    assert "add patients" in steps(flat) and "add patients" not in steps(rising)
    assert "is below the strongest control" in steps(depth_tables(RISING, control=0.99))
    assert "run explorer" in steps(rising) and "run explorer" not in steps(rising, explorer=True)
    assert "run detect" in steps(rising) and "run detect" not in steps(rising | detector_tables())
    assert "{labelled: 5}" in steps(rising | detector_tables())
    assert "labelled" not in steps(rising | detector_tables([0.7, 0.6]))
    assert "On 20 patients, the label curve cannot tell" in steps(rising | detector_tables([0.7, 0.72]))


def test_learning_from_everyone_is_asked_for_by_name_since_some_may_have_no_mask_file():
    tables = depth_tables(RISING) | detector_tables()
    tables["label_curve"]["everyone"] = [False, True]
    assert "{labelled: all}" in steps(tables)


def test_every_step_names_a_target_or_a_setting_that_exists():
    taught = depth_tables(RISING)
    taught["curves"] = pd.concat([taught["curves"], taught["curves"].assign(scorer="supervised")])
    cases = taught, depth_tables([np.nan] * 2), depth_tables(RISING) | detector_tables()
    quoted = set(re.findall("`(.*?)`", " ".join(map(steps, cases))))
    targets = {one.removeprefix("lesionprobe run ") for one in quoted if one.startswith("lesionprobe")}
    assert targets == {"ingest", "explorer", "heat_maps", "outline", "detect"}
    assert targets <= set(re.findall(r"^rule (\w+):", (ROOT / "Snakefile").read_text(), re.M))
    settings = [yaml.safe_load(one) for one in quoted if ": {" in one]
    assert len(settings) == 3
    for setting in settings:
        ((section, given),) = setting.items()
        assert given.items() <= resolve_config(setting)[section].items()


def test_claims_about_another_cohort_take_one_line():
    tables = depth_tables(RISING)
    count = len(tables["claims"])
    assert findings(tables)["The papers' claims"] == [
        f"None of the papers' {count} claims is judged here: they are about LIDC-IDRI."
    ]
    tables["claims"].loc[0, ["verdict", "reason"]] = "supported", ""
    (line,) = findings(tables)["The papers' claims"]
    assert line.startswith(f"This run judges 1 of the papers' {count} claims: 1 supported. The rest")
