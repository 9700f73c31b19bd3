"""A simulated reviewer: mean Dice against the number of boxed images, in the queue's order or a random one.

STUDY has run `ingest`, and has a mask for every picture. The review works in STUDY/review-ORDER, on the same
pictures without their masks. The reviewer draws a rough box around each true lesion, accepts whatever comes,
and is slow enough for the background to finish. Afterwards, `run outline` can be run in that folder, and
`--delivered` gives the Dice of its outlines. `--plot` draws the curves of several studies.
"""

import argparse
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import yaml
from outlines import dice, rough_boxes

from lesionprobe.base.errors import InputError
from lesionprobe.base.hashing import shuffled
from lesionprobe.detection.prediction import open_prediction
from lesionprobe.files.batches import by_series
from lesionprobe.files.markdown import with_interval
from lesionprobe.files.paths import IMAGE, PREDICTION
from lesionprobe.files.tables import read_table, write_table
from lesionprobe.imaging.images import open_image
from lesionprobe.imaging.masks import open_mask
from lesionprobe.project.config import resolve_config
from lesionprobe.review.session import Session
from lesionprobe.statistics.intervals import mean_over_patients
from lesionprobe.supervision.known_masks import known_stores

ORDERS = {"queue": "Most doubtful first", "random": "Random order"}


def true_masks(study: Path) -> dict[str, np.ndarray]:
    """bool (slices, rows, columns), by series."""
    images = by_series(study.glob("results/stores/images/*"), IMAGE)
    masks = known_stores(
        list(map(str, study.glob("results/stores/masks/*"))), str(study / "results/tables/slices.tsv")
    )
    return {
        series: open_mask(mask, open_image(images[series])).lesion_voxels() for series, mask in masks.items()
    }


def without_masks(study: Path, folder: Path) -> dict[str, Any]:
    """Start a study in `folder`, and return its config."""
    config = yaml.safe_load((study / "config.yaml").read_text(encoding="utf-8"))
    cohort = config["cohort"]
    cohort |= {"ignore": [cohort.pop("masks").format(patient="*")], "path": str(study / cohort["path"])}
    cohort.pop("missing_mask", None)
    config.get("detect", {}).pop("labelled", None)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    (folder / "config.yaml").write_text(yaml.safe_dump(config), encoding="utf-8")
    return config


def corners(truth: np.ndarray, series: str) -> Iterator[list[list[int]]]:
    """x and y of two corners of a rough box around each lesion of a picture."""
    for box in rough_boxes(truth[0], np.random.default_rng(int(series, 16))):
        places = np.argwhere(box)[:, ::-1]
        yield [places.min(axis=0).tolist(), (places.max(axis=0) + 1).tolist()]


def review(
    session: Session, truth: dict[str, np.ndarray], order: str, points: list[int]
) -> Iterator[dict[str, Any]]:
    """At each of the `points`, a row for every picture with a lesion."""
    background, boxed = session.background, 0
    while True:
        while background.step():
            pass
        if boxed in points:
            points = points[1:]
            for series in (series for series in truth if truth[series].any()):
                image, model = session.cohort.image(series), background.encoded.model
                mask = session.cohort.mask(series)
                outline = (
                    mask.lesion_voxels()
                    if mask
                    else model.predict(image, background.encoded[series], 0, background.learner.head).outline
                )
                yield {
                    "boxed": boxed,
                    "series": series,
                    "dice": dice(outline, truth[series]),
                    "checked": bool(mask),
                }
        if not points:
            return
        queue = [series for series in background.queue() if series in truth]
        shown = session.open(series := queue[0] if order == "queue" else shuffled(queue, "reviewer")[0])
        for box in corners(truth[series], series) if truth[series].any() else ():
            try:
                shown = session.edit(series, shown["version"], {"tool": "box", "slice": 0, "points": box})
            except InputError as error:
                print(shown["name"], error)
        session.decide(series, shown["version"], healthy=not (truth[series].any() and shown["outline"]))
        boxed += truth[series].any()


def mean(values: pd.Series, share: bool = True) -> tuple[float, float, float]:
    return mean_over_patients(values.to_numpy(), np.arange(len(values)), share)


def plot(studies: list[Path], path: Path) -> None:
    figure, panels = plt.subplots(
        1, len(studies), figsize=(8, 3.2), sharey=True, layout="constrained", squeeze=False
    )
    for panel, study in zip(panels[0], studies, strict=True):
        tables = {
            order: read_table(study / f"review-{order}/curve.tsv").set_index(["boxed", "series"]).dice
            for order in ORDERS
        }
        for order, table in tables.items():
            curve = pd.DataFrame({boxed: mean(own) for boxed, own in table.groupby("boxed")}).T
            panel.plot(curve[0], marker="o", label=ORDERS[order])
            panel.fill_between(curve.index, curve[1], curve[2], alpha=0.15)
        for boxed, gain in (tables["queue"] - tables["random"]).groupby("boxed"):
            print(f"{study.name}, {boxed} boxed: the queue gains {with_interval(*mean(gain, share=False))}")
        panel.set(title=f"{study.name}, {len(gain)} pictures with a lesion", xlabel="Pictures with a box")
        panel.grid(alpha=0.3)
    panels[0, 0].set_ylabel("Mean Dice of all outlines")
    panels[0, 0].legend(loc="lower right")
    figure.savefig(path, dpi=130)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", type=lambda text: Path(text).absolute(), nargs="+")
    parser.add_argument("--order", choices=ORDERS, default="queue")
    parser.add_argument(
        "--points", type=int, nargs="+", default=[2, 5, 10, 20], help="numbers of boxed pictures"
    )
    parser.add_argument("--delivered", action="store_true")
    parser.add_argument("--plot", type=Path, metavar="PNG")
    options = parser.parse_args()
    if options.plot:
        raise SystemExit(plot(options.study, options.plot))
    folder, truth = options.study[0] / f"review-{options.order}", true_masks(options.study[0])
    if options.delivered:
        images = by_series(folder.glob("results/stores/images/*"), IMAGE)
        found = by_series(folder.glob("results/detection/probabilities/*"), PREDICTION)
        ill = (series for series in truth if truth[series].any())
        dices = [
            dice(open_prediction(found[one], open_image(images[one])).outline, truth[one]) for one in ill
        ]
        raise SystemExit(print(f"run outline: {with_interval(*mean(pd.Series(dices)))}"))
    config = without_masks(options.study[0], folder)
    os.chdir(folder)
    table = pd.DataFrame(
        review(Session(resolve_config(config)), truth, options.order, sorted(options.points))
    )
    write_table(table, "curve.tsv")
    for boxed, own in table.groupby("boxed"):
        parts = own.groupby("checked").dice.mean().round(3).to_dict()
        print(f"{boxed} of {len(truth)} boxed: {with_interval(*mean(own.dice))}; by whether checked {parts}")
