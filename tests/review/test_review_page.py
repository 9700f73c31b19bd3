"""The review page in a headless browser, judged by the files that it leaves."""

import json
import resource
from pathlib import Path

import nibabel
import numpy as np
import pytest
from explored_study import BROWSER, chromium, fitted, press, screen, settled
from PIL import Image
from reviewed_study import MARKUP, Server, dice, flipped_study, picture_study

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not BROWSER, reason="Chromium is not on the PATH")]
NAMES = [MARKUP, *(f"p{number}" for number in range(1, 6))]
FOUND = (57, 255, 20)


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def visit(browser):
    context, problems = browser.new_context(viewport={"width": 1280, "height": 720}), []
    for event in ("weberror", "dialog"):
        context.on(event, lambda what: problems.append(repr(what)))
    context.on("console", lambda said: "Failed to load" in said.text or problems.append(said.text))

    def opened(url):
        page = context.new_page()
        page.goto(url)
        settled(page)
        return page

    yield opened
    context.close()
    assert not problems


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """Each test takes patients of its own."""
    study = picture_study(tmp_path_factory.mktemp("served"), NAMES)
    with Server(study) as server:
        server.ids = {one["name"]: one["id"] for one in json.loads(server.ask("/state")[1])["series"]}
        yield study, server


def drag(page, *shares, aspect=1):
    """Through places in shares of the image's width and height."""
    frame = page.locator("#stage").bounding_box()
    corner, size = fitted((frame["width"], frame["height"]), aspect)
    first, *rest = (corner + size * place + (frame["x"], frame["y"]) for place in np.array(shares))
    page.mouse.move(*first)
    page.mouse.down()
    for place in rest:
        page.mouse.move(*place)
    page.mouse.up()
    settled(page)


def draw_box(page, truth):
    places = np.argwhere(truth)[:, ::-1]
    drag(page, (places.min(axis=0) - 1) / 64, (places.max(axis=0) + 2) / 64)


def find(page, name):
    page.fill("#find", name)
    page.press("#find", "Enter")
    settled(page)
    page.fill("#find", "")
    page.locator("#stage").focus()


def label(study, name, folder="labels"):
    return np.array(Image.open(study.path / f"{folder}/{name}_outline.png")) > 0


def test_from_no_mask_through_a_kill_to_the_outlines_that_a_run_delivers(visit, tmp_path):
    study = picture_study(tmp_path, NAMES)
    with Server(study) as server:
        page = visit(server.address)
        assert "no proposal" in page.inner_text("#status") and page.is_disabled("#accept")
        find(page, "<img")
        assert page.inner_text("#title") == MARKUP and page.locator("img").count() == 0
        draw_box(page, study.truth[MARKUP])
        press(page, "Enter")
        assert dice(label(study, MARKUP), study.truth[MARKUP]) > 0.9
        find(page, "p1")
        draw_box(page, study.truth["p1"])
        press(page, "p")
        drag(page, (4.5 / 64, 2.5 / 64), (20.5 / 64, 2.5 / 64))
        before, old = screen(page), server
    page.get_by_text("The server does not answer").wait_for()
    with Server(study) as server:
        assert server.ask("/state", X_Token=old.token)[0] == 403
        page = visit(server.address)
        assert page.inner_text("#checked") == "1 of 6 checked"
        find(page, "p1")
        assert (np.abs(before - FOUND).max(axis=2) < 25).sum() == pytest.approx(
            (np.abs(screen(page) - FOUND).max(axis=2) < 25).sum(), rel=0.01
        )
        press(page, "Enter")
        rows, columns = np.nonzero(label(study, "p1")[:5])
        assert (set(rows), columns.min(), columns.max()) == ({2}, 4, 20)
        find(page, "p2")
        press(page, "n")
        for _ in range(3):
            page.get_by_text("This is the detector's proposal.").wait_for()
            press(page, "Enter")
        assert page.inner_text("#title") == "Every image is checked"
        assert "proposals matched what you accepted" in page.inner_text("#matched")
    assert not label(study, "p2").any()
    assert min(dice(label(study, name), study.truth[name]) for name in NAMES[3:]) > 0.85
    study.run("outline")
    rows = study.table("measurements").set_index("patient").loc[NAMES]
    for name in NAMES:
        np.testing.assert_array_equal(label(study, name, "results/outlines"), label(study, name))
    assert rows.pixels.tolist() == [label(study, name).sum() for name in NAMES]
    assert rows.review.tolist() == ["box", "box+brush", "healthy", *["accepted"] * 3]
    assert set(rows.source) == {"manual"} and "review.json" not in "".join(study.table("series").reason)


def test_a_box_on_a_flipped_volume_carries_and_lies_where_it_was_drawn(visit, tmp_path):
    study = flipped_study(tmp_path)
    with Server(study) as server:
        page = visit(server.address)
        name = page.inner_text("#title")
        assert page.inner_text("#slice-name").startswith("Slice 4")
        drag(page, (0.62, 0.16), (0.88, 0.5), aspect=4 / 3)
        press(page, *["ArrowUp"] * 4, "p")
        page.get_by_text("Slice 8").wait_for()
        drag(page, (0.1, 0.9), aspect=4 / 3)
        press(page, "Enter")
    file = nibabel.load(study.path / f"labels/{name}_outline.nii.gz")
    outline = np.asarray(file.dataobj) > 0
    np.testing.assert_allclose(file.affine, study.affine)
    assert outline[..., 1:].any(axis=(0, 1)).tolist() == study.truth[..., 1:].any(axis=(0, 1)).tolist()
    assert dice(outline[..., 1:], study.truth[..., 1:]) > 0.9
    dab = nibabel.affines.apply_affine(file.affine, [*np.argwhere(outline[..., 0]).mean(axis=0), 0])
    assert dab == pytest.approx((38.4, -28.8, -16), abs=1)  # right, back, and the viewer's last slice


def test_a_second_tab_cannot_accept_what_it_has_not_seen_and_undo_takes_a_decision_back(visit, served):
    study, server = served
    first, second = (visit(f"{server.address}#series={server.ids['p1']}") for _ in range(2))
    draw_box(first, study.truth["p1"])
    press(second, "n")
    assert (
        "changed in another tab" in second.inner_text("#problem")
        and not (study.path / "labels/p1_outline.png").exists()
    )
    second.reload()
    settled(second)
    press(second, "Enter")
    drawn = label(study, "p1")
    find(second, "p1")
    press(second, "n")
    assert not label(study, "p1").any()
    press(second, "z")
    assert second.inner_text("#title") == "p1" and (label(study, "p1") == drawn).all()
    press(second, "z")
    assert not list(study.path.glob("labels/p1*")) and "not yet accepted" in second.inner_text("#status")


def test_a_full_disk_is_said_and_loses_neither_the_label_nor_the_work(visit, served):
    study, server = served
    page = visit(f"{server.address}#series={server.ids['p2']}")
    press(page, "n")
    find(page, "p2")
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (60, resource.RLIM_INFINITY))
    try:
        draw_box(page, study.truth["p2"])
        assert "only in memory" in page.inner_text("#status")
        press(page, "Enter")
    finally:
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    assert "Nothing was saved" in page.inner_text("#problem") and not label(study, "p2").any()
    press(page, "Enter")
    assert dice(label(study, "p2"), study.truth["p2"]) > 0.9
    assert not list(study.path.glob("labels/.*"))


def test_on_a_phone_the_image_stays_in_view_and_a_missing_series_is_named(visit, served):
    page = visit(f"{served[1].address}#series=../../config.yaml")
    assert page.inner_text("#title") == "No such series" and not screen(page).any()
    page.set_viewport_size({"width": 360, "height": 640})
    find(page, "p3")
    page.click("#reset")
    assert page.evaluate("scrollY") > 0 and page.locator("#stage").bounding_box()["y"] >= 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_it_answers_only_its_own_page_with_the_token_on_the_loopback_address(served):
    study, server = served
    series = f"/series/{server.ids['p4']}"
    version = json.loads(server.ask(f"{series}/open", {})[1])["version"]
    asked = [
        ("/state", None),
        (f"{series}/0", None),
        ("/next", {}),
        (f"{series}/healthy", {"version": version}),
    ]
    wrong = [
        {"X_Token": None},
        {"X_Token": "é"},
        {"Origin": "http://elsewhere.invalid"},
        {"Origin": f"http://127.0.0.1:{server.port + 1}"},
        {"Origin": "null"},
        {"Sec_Fetch_Site": "same-site"},
        {"Host": "elsewhere.invalid"},
    ]
    for path, body in asked:
        assert [server.ask(path, body, **headers)[0] for headers in wrong] == [403] * 6 + [400]
    assert server.ask("/")[0] == 403 and not list(study.path.glob("labels/p4*"))
    assert server.ask("/state", Host="localhost:9000", Origin="http://localhost:9000")[0] == 200  # a tunnel
    for path in (
        "/config.yaml",
        "/../config.yaml",
        "/static/../config.yaml",
        "/series/..%2f..%2fconfig.yaml/0",
        "/series/../0",
    ):
        assert server.ask(path)[0] == 404
    sockets = map(str.split, Path(f"/proc/{server.process.pid}/net/tcp").read_text().splitlines())
    listening = [row[1] for row in sockets if row[3] == "0A" and row[1].endswith(f":{server.port:04X}")]
    assert listening == [f"0100007F:{server.port:04X}"]


@pytest.mark.parametrize(
    "edit",
    [
        None,
        {"tool": "box", "slice": 1, "points": [[0, 0], [9, 9]]},
        {"tool": "box", "slice": 0, "points": [[70, 70], [90, 90]]},
        {"tool": "box", "slice": 0, "points": []},
        {"tool": "paint", "slice": 0, "points": [[float("nan"), 0]]},
        {"tool": "add", "slice": 0, "points": [[9, 9]], "window": [1, 1]},
    ],
)
def test_a_malformed_edit_is_refused_and_changes_nothing(served, edit):
    server = served[1]
    series = f"/series/{server.ids['p5']}"
    version = json.loads(server.ask(f"{series}/open", {})[1])["version"]
    assert server.ask(f"{series}/edit", {"version": version, "edit": edit})[0] in (400, 422)
    assert json.loads(server.ask(f"{series}/open", {})[1])["edits"] == 0
