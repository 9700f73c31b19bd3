"""A finished study that is made up in a moment, and a browser for its explorer."""

import io
import shutil
from contextlib import contextmanager

import numpy as np
import pandas as pd
from PIL import Image
from predicted import predicted
from scipy import ndimage

from lesionprobe.anatomy.generic import Generic
from lesionprobe.explorer.site import write_explorer
from lesionprobe.files.batches import by_series
from lesionprobe.files.paths import IMAGE, MASK, PREDICTION
from lesionprobe.files.tables import write_table
from lesionprobe.imaging.images import Decoded, SeriesInfo, open_image, write_image
from lesionprobe.imaging.masks import MaskSettings, Outline, hold_mask
from lesionprobe.imaging.pictures import Scaling, picture
from lesionprobe.scoring.scores import Scores

GRID = 8
MAPS = [("knn", 1), ("knn", 2), ("knn", 3), ("residual", 1), ("residual", 2)]
SCALING = Scaling("window", (0, 100))
BROWSER = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)


class Study:
    """Block 2 of `knn` scores a patch by its brightness, and every other map by its darkness.

    The detector outlines what is a little dark, so its outline is not the lesion's.
    """

    def __init__(self, folder):
        self.folder, self.rows, self.scored, self.candidates = folder, [], [], []
        (folder / "tables").mkdir(parents=True)

    def add(self, patient, grid, lesion, decoy, scored, auroc, source, labelled=True):
        """`lesion` and `decoy` are bool on the `grid`, and `scored` are slice indices."""
        series = f"{len(self.rows):08x}" * 2
        (self.folder / "stores" / series).mkdir(parents=True)
        noise = np.random.default_rng(0).integers(0, 6, grid.shape)
        values = (40 + 50 * lesion - 30 * decoy + noise).astype(np.float32)
        values[:, :4, 1:] -= 300 * (len(values) > 1)  # more than a byte holds
        info = SeriesInfo(patient, series, "MR", [""] * len(values), thickness_mm=1, source=source)
        write_image(self.store(series), Decoded(grid, info, lambda: values))
        image, outline = open_image(self.store(series)), Outline("mask", 1, "lesion")
        for index, one in enumerate(lesion):
            outline.add(index, one)
        hold_mask(image, [outline] * labelled, MaskSettings()).save(self.store(series, "mask"))
        squares = np.stack([picture(image, index, 256, SCALING, False) for index in range(len(values))])
        dark = ndimage.binary_opening((squares > 0.05) & (squares < 0.25), np.ones((1, 3, 3))).astype(
            np.float32
        )
        (self.folder / "detection" / series).mkdir(parents=True)
        predicted(image, dark, Generic.traits).store().save(self.folder / "detection" / series / PREDICTION)
        index, row, column = np.argwhere(decoy).mean(axis=0)
        self.candidates.append((series, 1, 0.9, round(index), row, column, True))
        self.rows.append((patient, series, "MR", "ok", len(values), labelled, auroc))
        for index in scored:
            means = squares[index].reshape(GRID, -1, GRID, 256 // GRID).mean(axis=(1, 3))
            self.scored.append((patient, series, index, means))
        return series

    def store(self, series, kind="image"):
        return self.folder / "stores" / series / f"{kind}.zarr"

    def scores(self):
        patients, series, indices, means = zip(*self.scored, strict=True)
        scores = Scores(
            pd.DataFrame({"patient": patients, "series": series, "slice_index": indices}), GRID**2
        )
        for scorer, block in MAPS:
            scores.add(scorer, block, np.array(means) * (1 if (scorer, block) == ("knn", 2) else -1))
        return scores

    def write(self, name="explorer", depth=True, **settings):
        """The page's address."""
        series = pd.DataFrame(
            self.rows, columns=["patient", "series", "modality", "status", "slices", "labelled", "auroc"]
        )
        maps = pd.DataFrame(MAPS, columns=["scorer", "block"])
        maps = pd.concat(
            [maps.assign(backbone=name, split="crossfit", region="all") for name in ("one", "two")]
        )
        each = maps.merge(series[["patient", "auroc"]], how="cross")
        maps = pd.concat([maps, maps.assign(region="lung")])
        tables = {
            "series": series,
            "depth": maps.assign(
                auroc=0.5 + maps.block / 10, ci_low=0.4, ci_high=np.where(maps.block > 1, 0.9, 0.7)
            ),
            "curves": maps[maps.block == 2].assign(
                peak=0.7, peak_block=2, control="centre", control_auroc=0.66
            ),
            "patients": pd.concat([each, each.assign(region="lung", auroc=1 - each.auroc)]),
            "measurements": series.assign(dice=np.where(series.labelled, series.auroc / 2, np.nan)),
            "candidates": pd.DataFrame(
                self.candidates, columns=["series", "rank", "score", "slice_index", "row", "column", "passes"]
            ),
            "candidate_series": series,
        }
        paths = [self.folder / f"tables/{table}.tsv" for table in tables]
        for path, table in zip(paths, tables.values(), strict=True):
            write_table(table, path)
        scores = dict.fromkeys(("one", "two"), self.scores()) if depth else {}
        kinds = {"images": ("stores", IMAGE), "masks": ("stores", MASK), "maps": ("detection", PREDICTION)}
        stores = {kind: by_series([self.folder / batch], file) for kind, (batch, file) in kinds.items()}
        write_explorer(self.folder / name, paths, stores, scores, SCALING, **settings)
        return (self.folder / name / "index.html").as_uri()


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=BROWSER, args=quiet)
        yield browser
        browser.close()


def settled(page):
    page.locator("body[aria-busy=false]").wait_for()


def screen(page):
    """int (rows, columns, 3): what the viewer shows."""
    settled(page)
    hidden = "#zoom { display: none; }"
    page.evaluate(
        "(css) => { const s = new CSSStyleSheet(); s.replaceSync(css); document.adoptedStyleSheets = [s] }",
        hidden,
    )
    pixels = np.asarray(Image.open(io.BytesIO(page.locator("#stage").screenshot())).convert("RGB"), int)
    page.evaluate("document.adoptedStyleSheets = []")
    pixels[[0, -1]] = 0  # The frame may start within a pixel.
    return pixels


def fitted(size, aspect):
    """The corner and the size, as x and y, of the largest image of that `aspect` in the middle of a frame."""
    inner = min(size[0], size[1] * aspect) * np.array([1, 1 / aspect])
    return (np.array(size) - inner) / 2, inner


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
        settled(page)
