"""How fast the explorer of a finished STUDY opens and steps in headless Chromium, with screenshots."""

import argparse
import shutil
from pathlib import Path

import numpy as np
from playwright.sync_api import Page, sync_playwright
from timing import hardware, timed

STEPS = {"block": ("ArrowLeft", "ArrowRight"), "slice": ("ArrowUp", "ArrowDown"), "patient": ("j", "j")}
SCREENS = {"laptop": {"width": 1366, "height": 768}, "phone": {"width": 390, "height": 844}}

# Milliseconds from a key to the end of the frame that shows its view.
STEP = """async (key) => {
  const start = performance.now();
  document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
  do await new Promise(requestAnimationFrame); while (document.body.ariaBusy === "true");
  await new Promise((done) => setTimeout(done));
  return performance.now() - start;
}"""


def open_page(page: Page, address: str) -> None:
    page.goto(address)
    page.locator("body[aria-busy=false]").wait_for()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", type=Path)
    parser.add_argument("--screenshots", type=Path)
    arguments = parser.parse_args()
    folder = (arguments.study / "results/explorer").resolve()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport=SCREENS["laptop"])
        seconds, _ = timed(open_page, page, (folder / "index.html").as_uri())
        megabytes = sum(path.stat().st_size for path in folder.rglob("*.*")) / 1e6
        print(f"{hardware()}\n{page.inner_text('#listed')} {megabytes:.0f} MB. It opens in {seconds:.2f} s.")
        for name, screen in SCREENS.items() if arguments.screenshots else ():
            page.set_viewport_size(screen)
            page.evaluate(STEP, "")
            page.screenshot(path=arguments.screenshots / f"{name}.png", full_page=True)
        page.set_viewport_size(SCREENS["laptop"])
        for name, keys in STEPS.items():
            if name != "slice" or page.is_visible("#slice"):
                times = [page.evaluate(STEP, key) for key in np.tile(np.repeat(keys, 5), 4)]
                print(f"A step of {name}: median {np.median(times):.0f} ms, longest {max(times):.0f} ms")
        browser.close()
