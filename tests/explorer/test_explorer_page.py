"""The explorer in a headless browser, judged by what is on the screen."""

import io

import numpy as np
import pytest
from explored_study import BROWSER, chromium, settled
from PIL import Image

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
    settled(page)
    pixels = np.asarray(Image.open(io.BytesIO(page.locator("#stage").screenshot())).convert("RGB"), int)
    assert pixels.shape[1] / pixels.shape[0] == pytest.approx(160 / 120, rel=0.01)
    places = np.argwhere(np.abs(pixels - colour).max(axis=-1) < 25)[:, ::-1] / pixels.shape[1::-1]
    return ((places.min(axis=0) + places.max(axis=0)) / 2, np.ptp(places, axis=0)) if len(places) else None


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
        settled(page)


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
    wrong = visit(f"{address}#series=../x&backbone=constructor&block=99&slice=-4&sort=toString")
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
        assert "a Dice of 0.00" in page.inner_text("#status")


def test_the_size_is_capped_and_the_page_says_what_is_missing(visit, address, study):
    def size(name):
        return sum(path.stat().st_size for path in (study.folder / name).rglob("*.*"))

    whole = size("explorer")
    page = visit(f"{study.write('thinner', max_mb=(whole - 3000) / 1e6)}#series={study.flipped}")
    assert size("thinner") <= whole - 3000 and page.inner_text("#listed") == "4 of 4 series."
    assert marked(page, TRUTH) and "slices did not fit" in page.inner_text("#status")
    data = sum(path.stat().st_size for path in (study.folder / "explorer/data").glob("0*"))
    page = visit(study.write("fewer", max_mb=(whole - 0.6 * data) / 1e6))
    assert size("fewer") <= whole - 0.6 * data and "did not fit" in page.inner_text("#listed")
    with pytest.raises(InputError, match="too little for a single series"):
        study.write("none", max_mb=0.01)


def test_a_lost_file_is_named(visit, study):
    address = study.write("damaged")
    (study.folder / f"damaged/data/{study.flipped}.js").unlink()
    page = visit(f"{address}#series={study.flipped}")
    assert f"data/{study.flipped}.js is missing" in page.inner_text("#status") and visit.problems
    visit.problems.clear()
