"""A review without a browser: what reaches `labels/`, what is learnt, and what a later run makes of it."""

import json
import shutil
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pydicom
import pytest
import yaml
from PIL import Image
from reviewed_study import dice, picture_study, study_of
from stains import stain

from lesionprobe.base.errors import InputError
from lesionprobe.phantoms.phantom_dicom import write_phantom
from lesionprobe.project.config import resolve_config
from lesionprobe.review import label_files
from lesionprobe.review.session import Session

pytestmark = pytest.mark.slow


@pytest.fixture
def start(tmp_path, monkeypatch):
    """A session on the study in `tmp_path`, with changes to sections of its config."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)

    def started(**sections):
        config = yaml.safe_load(Path("config.yaml").read_text())
        session = Session(
            resolve_config(config | {name: config[name] | own for name, own in sections.items()})
        )
        session.ids = {session.cohort.name(series): series for series in session.cohort.entries}
        return session

    return started


def settle(session):
    while session.background.step():
        pass


def edit(session, name, tool, *points, index=0, **more):
    series = session.ids[name]
    given = {"tool": tool, "slice": index, "points": list(map(list, points)), **more}
    return session.edit(series, session.open(series)["version"], given)


def accept(session, name):
    return session.decide(session.ids[name], session.open(session.ids[name])["version"], False)


def saved(name):
    return np.array(Image.open(f"labels/{name}_outline.png")) > 0


def test_after_five_lesions_the_queue_starts_with_the_one_that_is_unlike_them(tmp_path, start):
    study = picture_study(tmp_path, [f"p{number}" for number in range(10)])
    picture, truth = stain(7)
    Image.fromarray(np.where(truth[..., None], picture // 4 + 96, picture)).save("data/p7.png")
    Path("labels").mkdir()
    for name in ("p0", "p1", "p2", "p3"):
        Image.fromarray(study.truth[name]).save(f"labels/{name}.png")
    session = start()
    drawn = session.background.queue()
    settle(session)
    assert session.background.queue() == drawn and session.ids["p7"] not in drawn[:2]
    accept(session, "p4")
    settle(session)
    assert session.next() == session.ids["p7"] and len(session.background.queue()) == 5
    assert dice(saved("p4"), study.truth["p4"]) > 0.9
    edit(session, "p5", "erase", (0, 0), (64, 64), radius=60)
    edit(session, "p5", "paint", (1, 1))
    accept(session, "p5")
    assert start().state()["matches"] == [1, 0]


def test_a_run_delivers_a_label_that_its_detector_refuses_and_its_outlines_are_the_first_proposals(
    tmp_path, start
):
    study = picture_study(tmp_path, "abcde", anatomy="picky:Picky")
    Path("picky.py").write_text(
        "import lesionprobe as lp\nclass Picky(lp.Generic):\n"
        "    def refusal(self, image):\n        return 'it is e' if image.patient == 'e' else None\n"
    )
    session = start()
    for name in "abce":
        edit(session, name, "add", np.argwhere(study.truth[name]).mean(axis=0)[::-1].tolist())
        accept(session, name)
    study.run("detect")
    np.testing.assert_array_equal(np.array(Image.open("results/outlines/e_outline.png")) > 0, saved("e"))
    assert dice(saved("e"), study.truth["e"]) > 0.9
    session = start()
    with patch("lesionprobe.review.encoded.fit_first_stage") as fitting:
        settle(session)
    accept(session, "d")
    np.testing.assert_array_equal(np.array(Image.open("results/outlines/d_outline.png")) > 0, saved("d"))
    assert not fitting.called and session.background.learner.head is None
    shutil.rmtree("labels")
    Image.fromarray(stain(9)[0]).save("data/d.png")
    session = start()
    assert session.open(session.ids["d"])["started_from"] == "nothing"


def test_the_background_comes_to_rest_after_the_only_decision_is_taken_back(tmp_path, start):
    study = picture_study(tmp_path, "abc")
    session = start()
    edit(session, "a", "add", np.argwhere(study.truth["a"]).mean(axis=0)[::-1].tolist())
    version = accept(session, "a")["version"]
    settle(session)
    session.take_back(session.ids["a"], version)
    assert not all(session.background.step() for _ in range(50))


def test_a_cohorts_own_masks_are_shown_only_if_a_run_would_learn_from_them(tmp_path, start):
    study = picture_study(tmp_path, "ab", masks="{patient}_mask.png")
    Image.fromarray(study.truth["a"]).save("data/a_mask.png")
    session = start()
    assert session.open(session.ids["a"])["settled"] and accept(session, "a") == {"saved": False}
    session = start(detect={"labelled": 0})
    settle(session)
    assert not session.open(session.ids["a"])["outline"] and not session.background.learner.examples


def test_what_a_decision_replaces_is_kept_and_a_later_edit_voids_its_record(tmp_path, start):
    study = picture_study(tmp_path, "ab")
    Path("labels").mkdir()
    shapes = [{"label": "x", "shape_type": "rectangle", "points": [[2, 2], [30, 60]]}]
    Path("labels/a.json").write_text(drawn := json.dumps({"shapes": shapes, "imagePath": "a.png"}))
    session = start()
    Image.fromarray(study.truth["b"]).save("labels/b_outline.png")  # while the server runs
    assert session.open(session.ids["a"])["status"] == "unchecked"
    for name in "ab":
        edit(session, name, "paint", (9, 9), radius=3)
        accept(session, name)
    kept = {path.name: path for path in Path("kept").glob("*/labels/*")}
    assert kept["a.json"].read_text() == drawn and not Path("labels/a.json").exists()
    np.testing.assert_array_equal(Image.open(kept["b_outline.png"]), study.truth["b"])
    Image.fromarray(study.truth["a"]).save("labels/a_outline.png")
    session = start()
    assert [session.cohort.label(session.ids[name])["segs"][0].get("review") for name in "ab"] == [
        None,
        "brush",
    ]


def test_a_stack_that_was_killed_while_its_files_moved_is_whole_at_the_next_start(tmp_path, start):
    study_of(tmp_path, "{patient}_{slice}.png")
    for number in range(3):
        Image.fromarray(stain(number)[0]).save(f"data/a_{number}.png")
    edit(session := start(), "a", "paint", (10.5, 20.5), index=1, radius=0.1)

    def killed():
        for file in sorted(Path("labels/.ready").glob("*"))[:1]:
            file.rename(Path("labels", file.name))
            raise KeyboardInterrupt

    with patch.object(label_files, "finish_moving", killed), pytest.raises(KeyboardInterrupt):
        accept(session, "a")
    assert start().state()["series"][0]["status"] == "checked"
    assert np.argwhere([saved(f"a_{number}") for number in range(3)]).tolist() == [[1, 20, 10]]


def test_a_dicom_series_gets_a_seg_on_the_slice_that_was_painted(tmp_path, start):
    study = study_of(tmp_path, "")
    study.configure({"cohort": {"source": "folder", "path": "data"}, "detect": {"refiner": "none"}})
    write_phantom("data", patients=1, slices=8, size=64)
    next(Path("data").glob("*/seg.dcm")).unlink()
    (name,) = (session := start()).ids
    with pytest.raises(InputError, match="Use the brush"):
        edit(session, name, "box", (1, 1), (9, 9))
    edit(session, name, "paint", (10.5, 20.5), index=2, radius=0.1)
    accept(session, name)
    seg = pydicom.dcmread(next(Path("labels").rglob("*_outline.dcm")))
    ((frame, row, column),) = np.argwhere(seg.pixel_array.reshape(-1, 64, 64))
    source = seg.PerFrameFunctionalGroupsSequence[frame].DerivationImageSequence[0].SourceImageSequence[0]
    slices = sorted(
        map(pydicom.dcmread, Path("data").rglob("*.dcm")), key=lambda one: one.ImagePositionPatient[2]
    )
    assert (row, column, source.ReferencedSOPInstanceUID) == (20, 10, slices[2].SOPInstanceUID)
    assert start().state()["series"][0]["status"] == "checked"


def test_images_that_differ_only_in_their_ending_keep_their_labels_apart(tmp_path, start):
    study = study_of(tmp_path, "")
    study.configure({"cohort": {"source": "sheet", "path": "data/sheet.csv"}, "detect": {"refiner": "none"}})
    Path("data/sheet.csv").write_text("patient,image\none,a.png\ntwo,a.bmp\n")
    for number, ending in enumerate(("png", "bmp")):
        Image.fromarray(stain(number)[0]).save(f"data/a.{ending}")
    session = start()
    for name, x in (("one", 5.5), ("two", 50.5)):
        edit(session, name, "paint", (x, 0.5), radius=0.1)
        accept(session, name)
    cohort = start().cohort
    assert [
        np.flatnonzero(cohort.mask(session.ids[name]).lesion_voxels()).tolist() for name in ("one", "two")
    ] == [[5], [50]]


def test_what_a_run_would_refuse_is_refused_here(tmp_path, start):
    picture_study(tmp_path, "abc")
    shutil.copy("data/b.png", "data/c.png")
    Path("data/d.png").write_bytes(Path("data/a.png").read_bytes()[:200])
    session = start()
    edit(session, "a", "paint", (9, 9), (55, 9), (55, 55), (9, 55), (9, 9), radius=0.1)
    with pytest.raises(InputError, match=r"Nothing was saved.*Fill the outline"):
        accept(session, "a")
    settle(session)
    assert [one["name"] for one in session.state()["series"] if one["status"] == "refused"] == ["c", "d"]
    assert "same_pixels" in session.open(session.ids["c"])["note"] and not list(Path("labels").iterdir())
