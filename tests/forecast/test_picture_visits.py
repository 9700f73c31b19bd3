"""Visits that are pictures, and sheets in which some were missed."""

import nibabel
import numpy as np
import pytest
from limb_visits import prepared
from picture_visits import visit, write_visit
from PIL import Image

from lesionprobe.base.errors import InputError
from lesionprobe.forecast.data.planted_change import Anatomy, draw_course
from lesionprobe.ingest.visits.visit_sheet import read_patients
from lesionprobe.ingest.volumes.volume_files import Volume

VISITS = (("T0", 0), ("T1", 40), ("T3", 130))


@pytest.mark.slow
def test_photographs_from_other_distances_are_registered_and_measured_at_the_first_ones_scale(tmp_path):
    moves = [(10,), (12, 7, (4, -3), 1.08), (14, -5, (-5, 2), 0.93)]
    lines = []
    for name, people in (("same", [0, 0, 0]), ("others", [10, 11, 12])):
        for number, (label, day) in enumerate(VISITS):
            files = write_visit(tmp_path, name + label, people[number], *moves[number], seed=number)
            lines.append(f"{name},{label},{day},{files},train")
    found = prepared(tmp_path, lines)
    assert "registration failed" in found["others"].reason and not found["same"].reason
    course = found["same"]
    images, core = course.load("images").astype(float), course.load("core")
    assert images.shape == (3, 1, 64, 64) and course.load("regions").shape == (5, 1, 7, 7)
    assert np.argwhere(core[0]).mean(axis=0) == pytest.approx([31.5, 31.5], abs=0.5)
    assert np.corrcoef(images[:, 0, 46:].reshape(3, -1)).min() > 0.95
    assert [course.notes[f"{role}_angle_degrees"] for role in ("second", "future")] == pytest.approx(
        [7, 5], abs=0.5
    )
    sizes = [course.notes[f"{role}_size"] for role in ("first", "second", "future")]
    assert sizes == pytest.approx(np.pi * (np.array([10, 12, 14]) * 200 / 128) ** 2, rel=0.04)


@pytest.mark.slow
def test_a_mask_that_was_saved_from_nibabels_array_needs_the_users_word(tmp_path):
    lines = []
    for number, (label, day) in enumerate(VISITS):
        values, lesion = (own[:, 8:] for own in visit(0, 10, shift=(number, 0), seed=number))
        nibabel.save(nibabel.Nifti1Image(values, None), tmp_path / f"{label}.nii")
        Image.fromarray(lesion).save(tmp_path / f"{label}.png")
        lines.append(f"P,{label},{day},{label}.nii,{label}.png,train")
    assert "fits it sideways" in prepared(tmp_path, lines)["P"].reason
    course = prepared(tmp_path, lines, {"repair_orientation": True})["P"]
    assert not course.reason and course.load("images")[0][course.load("core")].mean() > 0.9


def test_a_change_that_is_planted_in_a_picture_has_its_share_of_the_area():
    values, lesion = visit(0, 25)
    course = draw_course("P", 0, 1, 0)
    first, second, _ = Anatomy(Volume(values, np.zeros(2), np.array([[0, 2.1], [2.1, 0]])), lesion).visits(
        course, "abc"
    )
    assert second.lesion.values.sum() / first.lesion.values.sum() == pytest.approx(
        course.changes[0].share, rel=0.08
    )


def test_other_visits_stand_in_for_missed_ones_and_no_covariate_comes_from_the_forecast_one(tmp_path):
    visits = {"whole": "12345", "no-second": "1345", "no-first": "2345", "no-third": "125", "two": "13"}
    rows = [
        f"{name};{visit};{visit}00;{name}{visit};{60 + int(visit)},5"
        for name in visits
        for visit in visits[name]
    ]
    (sheet := tmp_path / "sheet.csv").write_text("\r".join(["Subject ID;Visit;MR Delay;MRI ID;Age", *rows]))
    for name in {row.split(";")[3] for row in rows} - {"no-first4"}:
        (tmp_path / f"{name}.png").touch()
    columns = {"patient": "subject id", "day": "MR Delay", "image": "{MRI ID}.png"}
    found = {one.name: one for one in read_patients(sheet, ["1", "2", "3"], columns)}
    assert {name: ("".join(one.visits), "".join(one.unused)) for name, one in found.items()} == {
        "whole": ("123", "45"),
        "no-second": ("134", "5"),
        "no-first": ("235", "4 (no image)"),
        "no-third": ("125", ""),
        "two": ("13", ""),
    }
    assert found["no-second"].cells["age"] == ["63,5", "61,5"] and found["no-second"].visits["4"].day == 400
    with pytest.raises(InputError, match="has no column 'delay'"):
        read_patients(sheet, ["1", "2", "3"], columns | {"day": "Delay"})


def test_visit_numbers_saved_as_decimals_are_the_same_and_a_point_among_whole_days_is_refused(tmp_path):
    (tmp_path / "a.png").touch()

    def read(*days):
        rows = [f"A,{visit}.0,a.png,{day}" for visit, day in enumerate(days, 1)]
        (sheet := tmp_path / "sheet.csv").write_text("\n".join(["patient,visit,image,day", *rows]))
        return {name: one.day for name, one in read_patients(sheet, ["2", "3", "4"])[0].visits.items()}

    assert read(0, 400, 900, 1895) == {"2": 400, "3": 900, "4": 1895}
    assert read(0, 0.5, 1, 1.895) == {"2": 0.5, "3": 1, "4": 1.895}
    with pytest.raises(InputError, match="may group thousands"):
        read(0, 400, 900, 1.895)
