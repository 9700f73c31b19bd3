"""Why the correction gains, or not: one change at a time, judged on the validation patients.

STUDY is a folder in which the preset `sarcoma-forecast` has made results/tables/forecast_patients.tsv.
Latents are kept in STUDY/latents. Gains are in per cent of the baseline's error in the core.

Only --null reads the test patients, after the target `forecast_test`. It fits and audits again after the
futures have changed places. With `response` they move to another course of the same patient, which is
`personal: 0` without registering and encoding again. With `anatomy` they move to another patient, and
with `none` they stay.
"""

import argparse
import json
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
import yaml
from timing import hardware, timed
from torch.nn.functional import interpolate

from lesionprobe import load_encoder
from lesionprobe.base.jobs import progress
from lesionprobe.forecast.audit.by_patient import audit_patients
from lesionprobe.forecast.audit.contrasts import region_losses, summarise
from lesionprobe.forecast.audit.donors import draw_donors
from lesionprobe.forecast.audit.report import audit_tables
from lesionprobe.forecast.cohort import SIDE, Cohort
from lesionprobe.forecast.data.encoders import slab_pictures
from lesionprobe.forecast.data.prepared_courses import StoredCourse, open_courses
from lesionprobe.forecast.model.baseline import BaselineSettings, fit_baseline
from lesionprobe.forecast.model.network import gated
from lesionprobe.forecast.model.occlusion import fixed_patterns
from lesionprobe.forecast.model.training import TrainingSettings, train_correction
from lesionprobe.forecast.stores import open_cohort
from lesionprobe.project.config import resolve_config

BLOCKS, SLABS = (1, 3, 6, 9, 12), 4


@dataclass(frozen=True)
class Variant:
    """`block` 0 is the voxels themselves. Unless `pooled`, a token's slabs stand side by side as channels."""

    block: int = 12
    pooled: bool = True
    patients: int | None = None
    courses: int | None = None
    training: dict[str, Any] = field(default_factory=dict)


FASTER, VISIBLE = {"learning_rate": 1e-3}, {"shares": [0]}
VARIANTS = {
    "paper": Variant(),
    **{f"block-{block}": Variant(block) for block in BLOCKS[:-1]},
    "voxels": Variant(0),
    "unpooled": Variant(pooled=False),
    "one-course": Variant(courses=1),
    "13-patients": Variant(patients=13),
    "faster": Variant(training=FASTER),
    "faster-one-course": Variant(courses=1, training=FASTER),
    "visible": Variant(training=VISIBLE),
    "visible-faster": Variant(training=VISIBLE | FASTER),
    "visible-6-epochs": Variant(training=VISIBLE | {"epochs": 6}),
    "visible-narrow": Variant(training=VISIBLE | {"width": 32}),
    "visible-block-6": Variant(6, training=VISIBLE),
}


def courses_of(study: Path, partition: str) -> list[StoredCourse]:
    index = json.loads((study / "results/forecast/manifests/patients.json").read_bytes())
    stores = [
        study / f"results/forecast/visits/{entry['key']}.zarr"
        for entry in index
        if entry["partition"] == partition
    ]
    return [course for store in stores for course in open_courses(store) if not course.reason]


def encode(study: Path, partition: str) -> None:
    """One pass gives every block. Each file is float16 (courses, 3, slabs, channels, 7, 7, 7)."""
    encoder, courses = load_encoder("dinov2-small", grid=SIDE), courses_of(study, partition)
    shape = (len(courses), 3, SLABS, encoder.width, SIDE, SIDE, SIDE)
    files = [
        np.lib.format.open_memmap(study / f"latents/{partition}-{block}.npy", "w+", np.float16, shape)
        for block in BLOCKS
    ]
    for row, course in enumerate(progress(courses, f"encoding {partition}")):
        for visit, crop in enumerate(course.load("images")):
            tokens = encoder(slab_pictures(crop, SLABS, encoder.size)).tokens
            for file, block in zip(files, BLOCKS, strict=True):
                slabs = tokens[block - 1].reshape(SIDE, SLABS, SIDE, SIDE, -1).astype(np.float32)
                file[row, visit] = slabs.transpose(1, 4, 0, 2, 3) * encoder.width**0.5
    (study / f"latents/{partition}.done").touch()


def voxel_tokens(crops: np.ndarray) -> np.ndarray:
    """(3, 343, 7, 7, 7): each token's 7³ voxels, scaled to about the spread of a latent."""
    cubes = interpolate(torch.from_numpy(crops).float()[:, None], (SIDE**2,) * 3, mode="area").numpy()
    return 4 * cubes.reshape(3, *(SIDE,) * 6).transpose(0, 2, 4, 6, 1, 3, 5).reshape(3, -1, SIDE, SIDE, SIDE)


def cohort_of(study: Path, partition: str, variant: Variant) -> Cohort:
    courses = courses_of(study, partition)
    if variant.block:
        stored = np.load(study / f"latents/{partition}-{variant.block}.npy", mmap_mode="r")
        each = (
            one.mean(1, np.float32) if variant.pooled else np.hstack(one.swapaxes(0, 1)) for one in stored
        )
    else:
        each = (voxel_tokens(course.load("images")) for course in courses)
    latents = np.stack([one.astype(np.float16) for one in each])
    regions, context = (np.stack([one.load(name) for one in courses]) for name in ("regions", "context"))
    cohort = Cohort(
        np.array([one.patient for one in courses]), latents[:, :2], latents[:, 2], regions, context
    )
    if partition != "train":
        return cohort
    numbers = np.array([course.number for course in courses])
    return cohort.take(
        (cohort.owners < (variant.patients or np.inf)) & (numbers <= (variant.courses or np.inf))
    )


def judge(train: Cohort, audited: Cohort, settings: TrainingSettings) -> str:
    baseline, held_out = fit_baseline(train, BaselineSettings(), 0)
    model = train_correction(train, held_out, settings, 0, device="cpu")
    patterns, support = torch.tensor(fixed_patterns(settings.shares, 2, 0)), audited.support

    def errors(own: int, told: int) -> list[float]:
        """Of the baseline and of the complete forecast, with the history of the course `told`."""
        base = baseline(audited.history[told], support[own], audited.context[own])
        history, place, context = (
            torch.tensor(values[None]).float()
            for values in (audited.history[told], support[own], audited.context[own])
        )
        features = model.features(model.project(history), place, context, patterns).mean(0, keepdim=True)
        forecast = gated(torch.from_numpy(base), place[0, 0], model.read_out(features, context)[0]).numpy()
        target = audited.target[own].astype(np.float32)
        return [region_losses(one, target, audited.regions[own, :1])[0] for one in (base, forecast)]

    by_patient = []
    for name in (names := list(dict.fromkeys(audited.patients))):
        rows = np.flatnonzero(audited.patients == name)
        pairs = zip(rows, np.roll(rows, 1), strict=True)
        by_patient.append(np.mean([errors(own, own) + errors(own, other) for own, other in pairs], axis=0))
    anchor, matched, _, other = np.transpose(by_patient)[..., None]
    losses = {"M": matched, "anchor": anchor, "other_course": other}
    found = summarise(losses, draw_donors(len(names), 1, 0), names, ["core"]).contrasts.set_index("contrast")
    shares = 100 * found[["estimate", "ci_low", "ci_high"]] / anchor.mean()
    cells = ["{:.1f} ({:.1f} to {:.1f})".format(*shares.loc[name]) for name in ("anchor", "response")]
    return f"{len(train)} | {baseline.alpha:.2f} | {anchor.mean():.3f} | {' | '.join(cells)}"


def with_futures_moved(cohort: Cohort, null: str) -> Cohort:
    """The days to the future visit move with it."""
    given, owners = np.arange(len(cohort)), cohort.owners
    if null == "response":
        for owner in np.unique(owners):
            given[owners == owner] = np.roll(given[owners == owner], 1)
    else:
        # Afresh for each course, or a patient's other courses would give their future away.
        rng = np.random.default_rng(0)
        given = np.array([rng.choice(np.flatnonzero(owners != owner)) for owner in owners])
    context = np.column_stack([cohort.context[given, 0], cohort.context[:, 1:]])
    return replace(cohort, target=cohort.target[given], context=context)


def audit_null(study: Path, null: str, seed: int) -> pd.DataFrame:
    """The whole audit of the test patients, with the study's settings and that training seed."""
    config = resolve_config(yaml.safe_load((study / "config.yaml").read_bytes()))["forecast"]
    train, test = (open_cohort(study / f"results/forecast/latents/{name}.zarr") for name in ("train", "test"))
    if null != "none":
        train, test = (with_futures_moved(cohort, null) for cohort in (train, test))
    settings, audit = TrainingSettings(**config["correction"]), config["audit"]
    baseline, held_out = fit_baseline(train, BaselineSettings(**config["baseline"]), seed)
    models = [(baseline, train_correction(train, held_out, settings, seed), train)]
    patterns = fixed_patterns(settings.shares, audit["patterns_per_share"], seed, train.target.shape[2])
    return audit_tables(audit_patients(models, test, patterns, audit, seed))["contrasts"].query(
        "region == 'core'"
    )


def diagnose(study: Path, names: list[str]) -> None:
    (study / "latents").mkdir(exist_ok=True)
    for partition in ("train", "validation"):
        if not (study / f"latents/{partition}.done").exists():
            encode(study, partition)
    print("| Variant | Training courses | α | Baseline's error | Anchor | Response | Seconds |")
    for name in names:
        cohorts = (cohort_of(study, partition, VARIANTS[name]) for partition in ("train", "validation"))
        seconds, cells = timed(judge, *cohorts, replace(TrainingSettings(), **VARIANTS[name].training))
        print(f"| {name} | {cells} | {seconds:.0f} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", type=Path)
    parser.add_argument("--variants", nargs="*", choices=VARIANTS, default=list(VARIANTS))
    parser.add_argument("--null", choices=("none", "response", "anatomy"))
    parser.add_argument("--seeds", type=int, default=3, help="of training, with --null")
    arguments = parser.parse_args()
    print(hardware())
    if arguments.null:
        for seed in range(arguments.seeds):
            print(
                f"seed {seed}",
                audit_null(arguments.study, arguments.null, seed).to_string(),
                sep="\n",
                flush=True,
            )
    else:
        diagnose(arguments.study, arguments.variants)
