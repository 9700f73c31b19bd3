"""Outlines from a few examples, on a study that has run `ingest` and has a mask for every image.

Each draw takes the steps of `lesionprobe run outline` with `detect.labelled` and another `detect.seed`, under
the study's config. Draws that choose the same features share them, in WORKDIR/benchmark. Every patient who
was not drawn is judged. The rivals learn from the same patients.
"""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml
from outline_peers import NearestTokens, UNet
from scipy import ndimage, stats
from timing import hardware

from lesionprobe.anatomy.choice import choose_anatomy
from lesionprobe.anatomy.cohort_sample import sampled_images
from lesionprobe.base.hashing import json_digest, shuffled
from lesionprobe.base.workers import workers
from lesionprobe.detection.extraction import cohort_features
from lesionprobe.detection.features import open_features
from lesionprobe.detection.fitting import choose_images, fit_first_stage
from lesionprobe.detection.measurements import lesions_of
from lesionprobe.detection.model import Model
from lesionprobe.detection.refiner.boxes import outline_in_box
from lesionprobe.detection.refiner.loading import prepare_refiner
from lesionprobe.detection.refiner.protocol import Refiner
from lesionprobe.detection.refiner.windows import Squares
from lesionprobe.detection.settings import FitSettings
from lesionprobe.encoders.weights.sources import prepare_weights
from lesionprobe.files.batches import by_series
from lesionprobe.files.markdown import with_interval
from lesionprobe.files.paths import IMAGE
from lesionprobe.files.tables import read_table, write_table
from lesionprobe.imaging.images import open_image
from lesionprobe.imaging.masks import open_mask
from lesionprobe.project.config import detector_backbones, resolve_config
from lesionprobe.statistics.intervals import mean_over_patients
from lesionprobe.supervision.feature_choice import Candidate
from lesionprobe.supervision.known_masks import KnownMasks, known_stores
from lesionprobe.supervision.plan import make_plan
from lesionprobe.supervision.trainer import Trainer

DOUBTFUL, ROUGH = 0.2, 0.1  # the share that gets a box, and by what share of its size a side may be off


class Study:
    def __init__(self, workdir: Path, changes: dict[str, Any]) -> None:
        config = yaml.safe_load((workdir / "config.yaml").read_text(encoding="utf-8"))
        self.config = config = resolve_config(config | {"detect": (config.get("detect") or {}) | changes})
        results, self.folder = workdir / "results", workdir / "benchmark"
        self.folder.mkdir(exist_ok=True)
        self.masks = known_stores(
            list(map(str, results.glob("stores/masks/*"))), str(results / "tables/slices.tsv")
        )
        stored = by_series(results.glob("stores/images/*"), IMAGE)
        self.images = {series: stored[series] for series in self.masks}
        self.series = (
            read_table(results / "tables/series.tsv")
            .query("status == 'ok' & series != ''")
            .set_index("series")
        )
        self.known = KnownMasks(self.series.patient.to_dict(), self.masks, boxes=False)
        self.anatomy = choose_anatomy(config["cohort"]["anatomy"], sampled_images(stored, stored, "anatomy"))
        self.candidates = {}
        for name, backbone in detector_backbones(config).items():
            if not (weights := self.folder / f"{name}.safetensors").exists():
                prepare_weights(backbone, weights)
            scaling = config["input"]["scaling"], config["input"]["window"]
            self.candidates[name] = Candidate(
                backbone, weights, FitSettings.of(config["detect"], self.anatomy.name, *scaling)
            )
        self._refiner = None

    def draw(self, patients: int, healthy: int, seed: int) -> list[str]:
        """All series of some patients or, with `healthy`, one lesion of each and some healthy series."""
        if not healthy:
            chosen = self.known.choose(patients, seed)
            return [series for series, known in self.known.items() if known.patient in chosen]
        # Both kinds come from the same patients, so that more remain to be judged.
        order = shuffled(self.known.having("ill"), f"labelled{seed}")[:patients]
        pools = (
            [
                [
                    one
                    for one in shuffled(self.known, seed)
                    if (self.known[one].patient, self.known[one].ill) == (patient, ill)
                ]
                for patient in order
            ]
            for ill in (True, False)
        )
        in_turn = (
            [own[turn] for turn in range(healthy) for own in pool if turn < len(own)] for pool in pools
        )
        return [
            series
            for count, pool in zip((patients, healthy), in_turn, strict=True)
            for series in pool[:count]
        ]

    def trainer(self, drawn: list[str]) -> tuple[Trainer, list[str]]:
        masks, detect = {series: self.masks[series] for series in drawn}, self.config["detect"]
        candidates = list(self.candidates.values())
        plan = make_plan(
            self.images, masks, self.anatomy, candidates, detect | {"labelled": "all" if drawn else 0}
        )
        folder = self.folder / json_digest(repr(plan.features))
        if not (folder / "detector").exists():
            backbone, weights, settings = self.candidates[plan.features.backbone]
            settings = settings.following(plan.features)
            model, held_out = fit_first_stage(
                choose_images(self.images.values(), settings), backbone, weights, settings
            )
            for series, store in self.images.items():
                cohort_features(model, held_out, store).save(folder / series)
            model.save(folder / "detector")
        model = Model.load(folder / "detector", trust=True)
        if self._refiner is None:
            model.use_refiner(plan.refiner, prepare_refiner(plan.refiner, None, self.folder / "refiner"))
        model.refiner = self._refiner = self._refiner or model.refiner  # It remembers the pictures.
        print(plan.features, plan.dice_by_features, flush=True)
        return Trainer(
            model, {series: folder / series for series in self.images}, self.images, masks, detect
        ), plan.labelled


def judge(study: Study, drawn: list[str], seed: int, rivals: bool) -> pd.DataFrame:
    """A row for each series of the patients who were not drawn."""
    trainer, labelled = study.trainer(drawn)
    head, model = trainer.fit(labelled), trainer.model
    print(type(head.decoder).__name__, head.thresholds, f"width {head.width}", flush=True)
    examples = trainer.labels.of(labelled, len(labelled))
    peers = (
        {"unet": UNet(examples, seed), "nearest_tokens": NearestTokens(examples, model.refiner)}
        if rivals
        else {}
    )

    def row(series: str) -> dict[str, Any]:
        image, features = open_image(study.images[series]), open_features(trainer.pool.stores[series])
        truth, found = (
            open_mask(study.masks[series], image).lesion_voxels(),
            model.predict(image, features, 0, head),
        )
        lesions, parts, squares = lesions_of(truth), lesions_of(found.outline), Squares(image, found.limits)
        facts = {
            "series": series,
            "patient": image.patient,
            "confidence": found.confidence,
            "peak": found.maps.max(),
        }
        facts |= {"lesions": len(lesions), "touched": sum(found.outline[*one.T].any() for one in lesions)}
        facts |= {"parts": len(parts), "false_parts": sum(not truth[*one.T].any() for one in parts)}
        if not lesions:
            return facts
        outlines = {name: peer(features, squares, image) for name, peer in peers.items()} | {
            "dice": found.outline
        }
        return facts | {name: dice(outline, truth) for name, outline in outlines.items()}

    others = [series for series in trainer.pool.stores if study.known[series].patient not in labelled]
    with workers() as pool:
        table = pd.DataFrame(pool.map(row, others)).assign(draw=seed)
    boxes = model.refiner and study.series.slices.max() == 1 and study.series.patient.is_unique
    return with_boxes(study, table, model.refiner, seed) if boxes else table


def with_boxes(study: Study, table: pd.DataFrame, refiner: Refiner, seed: int) -> pd.DataFrame:
    """With the Dice `after_boxes` on the most doubtful of the pictures that have a lesion."""
    scaling = next(iter(study.candidates.values())).settings.scaling

    def boxed(series: str) -> float:
        image, rng = open_image(study.images[series]), np.random.default_rng([seed, int(series, 16)])
        truth, squares = (
            open_mask(study.masks[series], image).lesion_voxels()[0],
            Squares(image, scaling.limits(image)),
        )
        outlines = [outline_in_box(refiner, squares, 0, box)[0] for box in rough_boxes(truth, rng)]
        return dice(np.any(outlines, axis=0), truth)

    ill, table = table[table.lesions > 0], table.assign(after_boxes=table.dice)
    doubtful = ill.confidence.nsmallest(round(DOUBTFUL * len(ill))).index
    with workers() as pool:
        table.loc[doubtful, "after_boxes"] = list(pool.map(boxed, table.series[doubtful]))
    return table


def dice(outline: np.ndarray, truth: np.ndarray) -> float:
    return 2 * (outline & truth).sum() / (outline.sum() + truth.sum())


def rough_boxes(truth: np.ndarray, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """A filled box around each lesion of a picture, but for specks of under a twentieth of the largest."""
    parts = ndimage.label(truth, np.ones((3, 3)))[0]
    areas = np.bincount(parts.ravel())[1:]
    for area, sides in zip(areas, ndimage.find_objects(parts), strict=True):
        if area >= areas.max() / 20:
            edges = [
                np.array([one.start, one.stop]) + ROUGH * (one.stop - one.start) * rng.uniform(-1, 1, 2)
                for one in sides
            ]
            box = np.zeros_like(truth)
            box[*(slice(*np.rint(own).clip(0).astype(int)) for own in edges)] = True
            yield box


def summary(table: pd.DataFrame) -> Iterator[str]:
    """Intervals are over patients. For Dice, each counts once, with their mean over the draws."""

    def mean(values: pd.Series, patients: pd.Series | pd.Index, share: bool = True) -> str:
        return with_interval(*mean_over_patients(values.to_numpy(float), patients.to_numpy(), share))

    ill, healthy = table[table.lesions > 0], table[table.lesions == 0]
    for name in ill.columns.intersection(["dice", "after_boxes", "unet", "nearest_tokens"]):
        rows = ill.dropna(subset=name)
        means, draws = rows.groupby("patient")[name].mean(), rows.groupby("draw")[name].mean()
        yield f"{name}: {mean(means, means.index)} of {len(means)} patients; draws {draws.round(3).tolist()}"
        if name != "dice":
            gain = (rows[name] - rows.dice).groupby(rows.patient).mean()
            yield f"  less the detector's Dice: {mean(gain, gain.index, share=False)}"
    ranks = [stats.spearmanr(own.confidence, own.dice).statistic for _, own in ill.groupby("draw")]
    yield f"rank correlation of confidence and Dice: {np.mean(ranks):.2f}; draws {np.round(ranks, 2)}"
    each = ill.loc[ill.index.repeat(ill.lesions)]
    touched = each.groupby(level=0).cumcount() < each.touched
    yield f"lesions touched: {mean(touched, each.patient)}, {touched.sum()} of {len(touched)}"
    yield f"{ill.false_parts.sum()} of the outlines' {ill.parts.sum()} parts there touch no lesion"
    if len(healthy):
        draws = (healthy.parts > 0).groupby(healthy.draw).mean().round(2).tolist()
        yield f"healthy images outlined: {mean(healthy.parts > 0, healthy.patient)}; draws {draws}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workdir", type=Path)
    parser.add_argument("--patients", type=int, default=5, help="how many are labelled")
    parser.add_argument(
        "--healthy", type=int, default=0, help="label one picture each, and this many healthy ones"
    )
    parser.add_argument("--draws", type=int, default=5)
    parser.add_argument(
        "--each", action="store_true", help="in place of draws, label all patients but one, in turn"
    )
    parser.add_argument("--rivals", type=int, default=0, help="in how many of the draws they run too")
    parser.add_argument(
        "--detect", type=yaml.safe_load, default={}, help="changes to the config, as '{rounds: 0}'"
    )
    parser.add_argument(
        "--without", type=Path, help="sum again without the images whose file names it lists, one to a line"
    )
    options, start = parser.parse_args(), time.time()
    study = Study(options.workdir, options.detect)
    draws = [
        study.draw(options.patients, options.healthy, seed)
        for seed in range(0 if options.each else options.draws if options.patients else 1)
    ]
    if options.each:
        draws = [
            [one for one in study.known if study.known[one].patient != out]
            for out in sorted(study.known.having("ill"))
        ]
    table = pd.concat(
        [judge(study, drawn, seed, seed < options.rivals) for seed, drawn in enumerate(draws)],
        ignore_index=True,
    )
    write_table(table, study.folder / f"images-{options.patients}.tsv")
    print(hardware(), f"{time.time() - start:.0f} s", *summary(table), sep="\n")
    if options.without:
        names = table.series.map(study.series.file).map(lambda file: Path(file).name)
        listed = names.isin(options.without.read_text(encoding="utf-8").splitlines())
        print(f"Without {names[listed].nunique()} images:", *summary(table[~listed]), sep="\n")
