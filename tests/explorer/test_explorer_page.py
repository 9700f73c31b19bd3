"""The explorer in a headless browser, judged by what is on the screen."""

import numpy as np
import pytest
from explored_study import BROWSER, chromium, fitted, press, screen, settled

from lesionprobe.base.errors import InputError

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not BROWSER, reason="Chromium is not on the PATH")]
# In shares of the image's width and height. The patient's left is on the right, and the front is at the top.
LESION, DECOY = (130 / 160, 30 / 120), (50 / 160, 90 / 120)
TRUTH, FOUND, HOTTEST = (0, 229, 255), (57, 255, 20), (255, 0, 255)


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def address(study):
    return study.write()


@pytest.fixture
def visit(browser, study):
    """Opens a page, and afterwards checks that it logged nothing and read only its own files."""
    context, problems = browser.new_context(viewport={"width": 1280, "height": 720}, offline=True), []
    own = (study.folder.as_uri(), "data:")
    context.on("request", lambda request: request.url.startswith(own) or problems.append(request.url))
    for event in ("console", "weberror", "dialog", "requestfailed"):
        context.on(event, lambda what: problems.append(repr(what)))

    def opened(url):
        page = context.new_page()
        page.goto(url)
        settled(page)
        return page

    opened.problems = problems
    yield opened
    context.close()
    assert not problems


def marked(page, colour):
    """The centre and the size of what has that colour, in shares of the image, or None."""
    pixels = screen(page)
    corner, size = fitted(pixels.shape[1::-1], 160 / 120)
    places = (np.argwhere(np.abs(pixels - colour).max(axis=-1) < 25)[:, ::-1] - corner) / size
    return ((places.min(axis=0) + places.max(axis=0)) / 2, np.ptp(places, axis=0)) if len(places) else None


@pytest.mark.parametrize("kind", ["upright", "flipped", "picture"])
def test_outlines_the_hottest_patch_and_a_candidate_lie_where_they_do_in_the_source(
    visit, address, study, kind
):
    page = visit(f"{address}#series={getattr(study, kind)}")
    centre, size = marked(page, TRUTH)
    assert centre == pytest.approx(LESION, abs=0.005) and size == pytest.approx(
        (18 / 160, 18 / 120), abs=0.02
    )
    centre, size = marked(page, HOTTEST)
    assert centre == pytest.approx(LESION, abs=0.005) and size == pytest.approx(
        (20 / 160, 20 / 120), abs=0.01
    )
    assert marked(page, FOUND) is None or kind == "picture"
    press(page, "c")
    assert marked(page, FOUND)[0] == pytest.approx(DECOY, abs=0.01)
    assert page.input_value("#candidate") == "1"


def test_keys_step_through_slices_blocks_and_patients(visit, address, study):
    page = visit(f"{address}#series={study.upright}")
    assert (page.inner_text("#slice-name"), page.inner_text("#block-name")) == (
        "Slice 2 (0 to 5)",
        "Block 2 (best)",
    )
    assert "AUROC is 0.70 (95% interval 0.40 to 0.90). This patient's is 0.90." in page.inner_text("#auroc")
    press(page, "ArrowRight")
    assert page.inner_text("#block-name") == "Block 3"
    assert marked(page, HOTTEST)[0] != pytest.approx(LESION, abs=0.05)
    press(page, "ArrowUp")
    assert marked(page, TRUTH) and not marked(page, HOTTEST) and "press s" in page.inner_text("#status")
    press(page, "t")
    assert not marked(page, TRUTH)
    press(page, "s")
    assert page.inner_text("#slice-name").startswith("Slice 5")
    press(page, "j")
    assert page.inner_text("#title") == "P10"


def test_a_link_brings_back_the_view_and_a_wrong_one_gives_the_nearest(visit, address, study):
    page = visit(f"{address}#series={study.flipped}")
    page.select_option("#backbone", "two")
    page.select_option("#scorer", "residual")
    page.locator("#curve").click(position={"x": 60, "y": 80})
    press(page, "h", "ArrowDown")
    page.wait_for_url(lambda url: "slice=1" in url)
    again = visit(page.url)
    assert again.inner_text("main") == page.inner_text("main") and not again.is_checked("#heat")
    assert [again.input_value(name) for name in ("#backbone", "#scorer", "#block")] == [
        "two",
        "residual",
        "0",
    ]
    wrong = visit(f"{address}#backbone=constructor&block=99&slice=-4&sort=toString")
    assert wrong.inner_text("#block-name") == "Block 3"


def test_patients_sort_by_their_score_and_their_ids_stay_text(visit, address, study):
    page = visit(f"{address}#sort=auroc&series={study.picture}")
    listed = [" ".join(text.split()) for text in page.locator("#series option").all_text_contents()]
    assert listed == ["0.60 P10", f"0.70 {study.markup}", "0.90 P2", "=P3/.."]
    assert page.inner_text("#title") == study.markup and page.locator("img").count() == 0
    page.locator("#find").press_sequentially("=p")
    page.select_option("#series", index=0)
    settled(page)
    assert "scored no slice of this series. This series has no mask." in page.inner_text("#status")


def test_it_fits_a_phone_and_works_without_a_depth_study(visit, address, study):
    for url in (address, study.write("detector", depth=False)):
        page = visit(f"{url}#series={study.picture}")
        page.set_viewport_size({"width": 360, "height": 740})
        page.locator("#series[size='1']").wait_for()
        assert marked(page, TRUTH)[0] == pytest.approx(LESION, abs=0.01)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        assert page.is_visible("#block") == (url == address)
        assert "a Dice of 0.35" in page.inner_text("#status")  # as the table says
        page.locator("#opacity").scroll_into_view_if_needed()
        page.click("#reset")
        assert page.locator("#stage").bounding_box()["y"] >= 0


def test_the_size_is_capped_and_the_page_says_what_is_missing(visit, address, study):
    def size(name):
        return sum(path.stat().st_size for path in (study.folder / name).rglob("*.*"))

    whole = size("explorer")
    for name, index in (("flatter", 0), ("flat", 2)):  # The other slices lose their range first.
        page = visit(f"{study.write(name, max_mb=(whole - 3000) / 1e6)}#series={study.flipped}&slice={index}")
        assert size(name) <= whole - 3000 and "own window only" in page.inner_text("#status")
        whole = size(name)
    page = visit(f"{study.write('thinner', max_mb=(whole - 3000) / 1e6)}#series={study.flipped}")
    assert size("thinner") <= whole - 3000 and page.inner_text("#listed") == "4 of 4 series."
    assert marked(page, TRUTH) and "slices did not fit" in page.inner_text("#status")
    data = sum(path.stat().st_size for path in (study.folder / "flat/data").glob("0*"))
    page = visit(study.write("fewer", max_mb=(whole - 0.6 * data) / 1e6))
    assert size("fewer") <= whole - 0.6 * data and "did not fit" in page.inner_text("#listed")
    with pytest.raises(InputError, match="too little for a single series"):
        study.write("none", max_mb=0.01)


def test_a_link_to_a_missing_series_shows_no_other_patient(visit, address, study):
    page = visit(f"{address}#series=../x")
    assert "does not hold" in page.inner_text("#status") and not screen(page).any()
    page.locator("#find").press_sequentially("p")
    page.locator("#find").press_sequentially("2")
    press(page, "Enter", "ArrowUp")
    assert (page.inner_text("#title"), page.inner_text("#slice-name")) == ("P2", "Slice 3 (0 to 5)")


def test_zoom_keeps_the_place_under_the_pointer_and_a_drag_pans(visit, address, study):
    page = visit(f"{address}#series={study.picture}&heat=false")
    frame = page.locator("#stage").bounding_box()
    corner, size = fitted((frame["width"], frame["height"]), 160 / 120)
    at = corner + size * LESION + (frame["x"], frame["y"])
    page.mouse.move(*at)
    for _ in range(2):
        page.mouse.wheel(0, -100)
    centre, width = marked(page, TRUTH)
    assert centre == pytest.approx(LESION, abs=0.01) and width[0] == pytest.approx(36 / 160, abs=0.02)
    page.mouse.down()
    page.mouse.move(*(at - (0.1 * size[0], 0)))
    page.mouse.up()
    assert marked(page, TRUTH)[0] == pytest.approx((LESION[0] - 0.1, LESION[1]), abs=0.01)
    press(page, "0")
    assert marked(page, TRUTH)[1][0] == pytest.approx(18 / 160, abs=0.02)
    page.fill("#opacity", "0")
    assert marked(page, TRUTH) is None


def test_a_window_reaches_values_that_the_study_clips(visit, address, study):
    """The top of a slice is about −258 and the rest about 42, where the study shows 0 to 100."""
    page = visit(f"{address}#series={study.upright}&slice=0")

    def greys():
        pixels = screen(page)[..., 0]
        corner, size = fitted(pixels.shape[::-1], 160 / 120)
        return [np.median(pixels[round(corner[1] + share * size[1]), 200:400]) for share in (0.03, 0.5)]

    assert greys() == pytest.approx([0, 255 * 0.425], abs=4)
    page.fill("#width", "3")
    page.fill("#level", "-1")
    assert (page.inner_text("#level-name"), page.inner_text("#width-name")) == ("Level -100", "Window 800")
    assert greys() == pytest.approx(255 * (np.array([-257.5, 42.5]) + 500) / 800, abs=2)


def test_small_steps_of_a_trackpad_add_up_and_arrows_outlast_a_click(visit, address, study):
    page = visit(f"{address}#series={study.upright}&slice=0")
    page.hover("#stage")
    for _ in range(30):
        page.mouse.wheel(0, -4)
    settled(page)
    assert page.inner_text("#slice-name").startswith("Slice 2")
    assert "On this slice it is 0.00" in page.inner_text("#status")
    marks = page.evaluate(
        "[...document.getElementById('marks').getContext('2d').getImageData(0, 0, 6, 2).data]"
    )
    assert np.argwhere(np.reshape(marks, (2, 6, 4))[..., 3]).tolist() == [[0, 2], [0, 3], [1, 4]]
    for control, expected in (("#series option:checked", 3), ("#opacity", 4)):
        page.click(control)
        press(page, "ArrowUp")
        assert (
            page.inner_text("#slice-name").startswith(f"Slice {expected}")
            and page.inner_text("#title") == "P2"
        )


def test_each_backbone_keeps_its_choice_and_the_list_follows_the_region(visit, address, study):
    page = visit(f"{address}#series={study.upright}&sort=auroc&block=3")
    for name, value in (("backbone", "two"), ("scorer", "residual"), ("backbone", "one"), ("region", "lung")):
        page.select_option(f"#{name}", value)
    assert (page.input_value("#scorer"), page.inner_text("#block-name")) == ("knn", "Block 3")
    assert page.locator("#series option").first.text_content().split() == ["0.10", "P2"]
    page.select_option("#backbone", "two")
    assert page.input_value("#scorer") == "residual"


def test_a_lost_file_is_named(visit, study):
    address = study.write("damaged")
    (study.folder / f"damaged/data/{study.flipped}.js").unlink()
    page = visit(f"{address}#series={study.flipped}")
    assert f"data/{study.flipped}.js is missing" in page.inner_text("#status") and visit.problems
    visit.problems.clear()
