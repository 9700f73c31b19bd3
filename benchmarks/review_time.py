"""How long a reviewer waits in headless Chromium, from the start of `lesionprobe review` on new pictures.

STUDY is as for `reviewer.py`. The reviewer takes `--think` seconds before each box and before each decision.
"""

import argparse
import re
import shutil
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
from explorer import SCREENS, STEP, open_page
from playwright.sync_api import sync_playwright
from reviewer import corners, true_masks, without_masks
from timing import hardware

# Milliseconds from letting go of a box to the end of the frame that shows its outline.
BOX = """async ([first, second]) => {
  const start = performance.now();
  tools.down(first), tools.move(second), await tools.up();
  await new Promise(requestAnimationFrame), await new Promise((done) => setTimeout(done));
  return performance.now() - start;
}"""

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", type=lambda text: Path(text).absolute())
    parser.add_argument("--decisions", type=int, default=40)
    parser.add_argument("--think", type=float, default=3)
    options = parser.parse_args()
    truth, folder, times = true_masks(options.study), options.study / "review-time", defaultdict(list)
    without_masks(options.study, folder)
    command = [Path(sys.executable).with_name("lesionprobe"), "review", folder, "--port", "0"]
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(
            viewport=SCREENS["laptop"]
        )
        start, server = time.time(), subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        try:
            open_page(
                page, next(found[0] for line in server.stdout if (found := re.search(r"http\S+", line)))
            )
            print(
                f"{hardware()}\n{len(truth)} pictures. The first is shown after {time.time() - start:.1f} s."
            )
            for number in range(options.decisions):
                series, state = page.evaluate("[current.id, state]")
                phase = "while encoding" if state["read"] < len(state["series"]) else "with all encoded"
                for box in corners(truth[series], series) if truth[series].any() else ():
                    time.sleep(options.think * bool(number))
                    times[f"A box, {phase}"].append(page.evaluate(BOX, box) / 1000)
                if not number:
                    print(f"Its box is answered after {time.time() - start:.1f} s.")
                    times.clear()
                time.sleep(options.think)
                times[f"The next image, {phase}"].append(
                    page.evaluate(STEP, "Enter" if truth[series].any() else "n") / 1000
                )
                if state["refit_seconds"]:
                    times[f"A refit with the new queue, {phase}"].append(state["refit_seconds"])
        finally:
            server.kill()
    for name, own in sorted(times.items()):
        print(
            "{}: median {:.2f} s, nine in ten within {:.2f} s, longest {:.2f} s, of {}".format(
                name, *np.percentile(own, [50, 90, 100]), len(own)
            )
        )
