"""The chest detector's sensitivity on cubes around real nodules, at the false alarms of whole scans.

STUDY is a folder in which `lesionprobe run outline` has run on whole scans with their masks. CUBES holds
`img` and `seg`, with a NIfTI file for each nodule of LIDC-IDRI, whose bytes stand for -1024 to 300 HU. Half
of their patients are for design and the others held out. A patient with a whole scan is in the design half.

Each scan and each cube is scored by one fold's networks, which have not seen its patient. With --sheet it
only writes a cohort of the study's scans and the design half's cubes, from which a detector can learn.
"""

import argparse
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from scipy.optimize import linear_sum_assignment
from timing import hardware

from lesionprobe.anatomy.scans import HeldScan
from lesionprobe.base.hashing import shuffled
from lesionprobe.base.jobs import progress
from lesionprobe.base.workers import workers
from lesionprobe.detection.features import open_features, probability_of
from lesionprobe.detection.model import HeldOut, Model
from lesionprobe.detection.networks.ensemble import joined
from lesionprobe.detection.postprocessing.candidates import MEASURES, POSITION, find_candidates
from lesionprobe.evaluation.detector.lesion_tables import SIZES_MM
from lesionprobe.evaluation.detector.nodules import find_nodules
from lesionprobe.files.batches import by_series
from lesionprobe.files.paths import FEATURE, FEATURES, IMAGE, IMAGES, MASK, MASKS
from lesionprobe.files.storage import open_store
from lesionprobe.files.tables import read_table
from lesionprobe.imaging.images import Image, open_image
from lesionprobe.imaging.masks import MaskSettings, open_mask
from lesionprobe.imaging.view import View
from lesionprobe.ingest.finding.cohort_entries import Entry, image_manifest, mask_manifest
from lesionprobe.ingest.ingest_image import read_image
from lesionprobe.ingest.ingest_mask import read_mask
from lesionprobe.statistics.froc import CPM_RATES, Froc, Matches, match

WINDOW, SIDE, SHIFT = (-1024, 300), 64, 12  # The networks' box begins and ends up to SHIFT voxels inside.
RESAMPLES = 2000


def cube_table(folder: Path, scanned: set[str]) -> pd.DataFrame:
    names = sorted(path.name for path in (folder / "img").glob("*.nii.gz"))
    cubes = pd.DataFrame({"name": names, "patient": [re.match(r"LIDC-IDRI-\d+", one)[0] for one in names]})
    patients = set(cubes.patient)
    design = [*(patients & scanned), *shuffled(patients - scanned, "design")][: len(patients) // 2]
    return cubes.assign(half=np.where(cubes.patient.isin(design), "design", "held-out"))


def scored(
    model: Model, image: Image, maps: np.ndarray, nodules: pd.DataFrame
) -> tuple[np.ndarray, np.ndarray]:
    """Each nodule's best score, and those of the false alarms."""
    found = find_candidates(image, maps, 50, model.traits, 1, least=0.02).table[[*POSITION, "score"]]
    return match(found.to_numpy(float), nodules[MEASURES["mm"]].to_numpy(), np.ones(len(nodules), bool))


def whole_scans(study: Path, model: Model) -> Iterator[tuple[pd.DataFrame, np.ndarray, str]]:
    images, masks, features = (
        by_series(sorted(map(str, study.glob(pattern.format(batch="b*")))), name)
        for pattern, name in ((IMAGES, IMAGE), (MASKS, MASK), (FEATURES, FEATURE))
    )
    for series, path in progress(features.items(), "whole scans"):
        if (store := open_store(path, "reading")).attrs["status"] == "ok":
            image = open_image(images[series])
            nodules = find_nodules(image, open_mask(masks[series], image))
            hits, alarms = scored(model, image, open_features(store).maps, nodules)
            yield nodules.assign(patient=image.patient, in_scan=hits), alarms, image.patient


def score_cube(model: Model, fold: int, folder: Path, name: str) -> pd.DataFrame:
    entry = Entry(name, f"img/{name}", "", [f"seg/{name}"], [])
    image = Image(read_image(image_manifest(entry, folder, window=WINDOW)))
    mask = open_mask(read_mask(mask_manifest(entry, folder), image, MaskSettings()), image)
    nodules, rng = (
        find_nodules(image, mask, model.scaling.anatomy.texture),
        np.random.default_rng(list(name.encode())),
    )
    view, organ = View.of(image.grid), np.zeros((SIDE,) * 3, bool)
    organ[*(slice(low, SIDE - high) for low, high in rng.integers(4, SHIFT + 1, (3, 2)))] = True
    values = np.stack([view.picture(image.read(index), SIDE) for index in range(SIDE)])
    scan = HeldScan(
        values, model.traits.window, organ, image.grid.positions, view.side_mm, image.thickness_mm
    )
    by_scale = {key: own[:, 2::4, 2::4] for key, own in model.networks.without(fold).by_scale(scan).items()}
    nodule = nodules.nlargest(1, "diameter_mm")
    hits, _ = scored(model, image, probability_of(joined(by_scale, by_scale["fine"])), nodule)
    return nodule.assign(name=name, score=hits)


def in_luna(cubes: pd.DataFrame, luna: pd.DataFrame) -> pd.Series:
    """Which cubes are the nodules that three readers marked, as far as patient and diameter tell."""
    found = pd.Series(False, cubes.index)
    for patient, own in cubes.groupby("patient"):
        theirs = luna.diameter_mm[luna.patient == patient].to_numpy()
        found[
            own.index[linear_sum_assignment(np.abs(np.log(own.diameter_mm.to_numpy()[:, None] / theirs)))[0]]
        ] = True
    return found


def sensitivity(cubes: pd.DataFrame, alarms: list[np.ndarray], rates: tuple[float, ...]) -> str:
    """The mean over `rates`, with 95% intervals from resampling the patients, the scans and both."""
    rng, codes = np.random.default_rng(0), pd.factorize(cubes.patient)[0]
    above = np.array([(own[:, None] >= cubes.score.to_numpy()).sum(axis=0) for own in alarms], float)
    above[:, ~np.isfinite(cubes.score)] = 1e9

    def share(of_patients: bool, of_scans: bool) -> float:
        patients, scans = (
            rng.multinomial(count, np.full(count, 1 / count)) if drawn else np.ones(count)
            for count, drawn in ((codes.max() + 1, of_patients), (len(alarms), of_scans))
        )
        found = ((scans @ above / len(alarms))[:, None] <= rates).mean(axis=1)
        return np.average(found, weights=patients[codes])

    limits = (
        np.quantile([share(*drawn) for _ in range(RESAMPLES)], [0.025, 0.975])
        for drawn in ((1, 0), (0, 1), (1, 1))
    )
    return " | ".join([f"{share(False, False):.3f}", *("{:.2f} to {:.2f}".format(*own) for own in limits)])


def report(cubes: pd.DataFrame, alarms: list[np.ndarray], luna: Path | None) -> None:
    groups = {"all": np.ones(len(cubes), bool)}
    groups |= {"three readers": in_luna(cubes, read_table(luna))} if luna else {}
    groups |= {name: cubes.diameter_mm.between(*own, inclusive="left") for name, own in SIZES_MM.items()}
    groups |= {name: cubes.texture == name for name in cubes.texture.unique()}
    print("| Nodules | Count | CPM | Over patients | Over scans | Over both | At 1 | At 4 |")
    for name, rows in groups.items():
        at = [sensitivity(cubes[rows], alarms, (rate,))[:5] for rate in (1, 4)]
        print("|", " | ".join([name, str(rows.sum()), sensitivity(cubes[rows], alarms, CPM_RATES), *at]), "|")


def write_sheet(study: Path, folder: Path, cubes: pd.DataFrame, path: Path) -> None:
    series, root = (
        read_table(study / "results/tables/series.tsv").query("status == 'ok'"),
        cohort_folder(study),
    )
    scans = series[series.modality == "CT"].merge(
        series[series.modality == "SEG"], "left", "patient", suffixes=("", "_seg")
    )
    rows = [
        (row.patient, (root / row.file).parent, root / row.file_seg if pd.notna(row.file_seg) else "")
        for row in scans.itertuples()
    ]
    rows += [
        (row.patient, folder / "img" / row.name, folder / "seg" / row.name) for row in cubes.itertuples()
    ]
    pd.DataFrame(rows, columns=["patient", "image", "mask"]).to_csv(path, index=False)


def cohort_folder(study: Path) -> Path:
    return study / yaml.safe_load((study / "config.yaml").read_bytes())["cohort"]["path"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", type=Path)
    parser.add_argument("cubes", type=Path)
    parser.add_argument("--half", choices=("design", "held-out"), default="design")
    parser.add_argument("--luna", type=Path, help="a table of LUNA16's nodules, with patient and diameter_mm")
    parser.add_argument("--sheet", type=Path)
    parser.add_argument("--save", type=Path, help="each cube's score, as a table")
    options = parser.parse_args()
    series = read_table(options.study / "results/tables/series.tsv")
    scanned = set(series.patient[series.slices > SIDE])
    cubes = cube_table(options.cubes, scanned)
    if options.sheet:
        write_sheet(options.study, options.cubes.absolute(), cubes[cubes.half == "design"], options.sheet)
        raise SystemExit
    model = Model.load(options.study / "results/detector")
    fold_of = HeldOut.open(options.study / "results/detection/held_out.safetensors").fold_of
    marked, alarms, patients = zip(*whole_scans(options.study, model), strict=True)
    cubes = cubes[(cubes.half == options.half) | cubes.patient.isin(scanned)]
    folds = [fold_of.get(one, int(one[-4:]) % len(model.networks.fine)) for one in cubes.patient]
    with workers() as pool:
        rows = pool.map(lambda fold, name: score_cube(model, fold, options.cubes, name), folds, cubes.name)
        cubes = cubes.merge(pd.concat(progress(rows, "cubes", len(cubes))), on="name")
    print(hardware())
    report(cubes[cubes.half == options.half].reset_index(drop=True), list(alarms), options.luna)
    counted = [
        Matches(own.in_scan[own.readers >= 3].to_numpy(), false)
        for own, false in zip(marked, alarms, strict=True)
    ]
    print(
        "CPM of the whole scans' own nodules of three readers:", Froc(counted, list(patients)).sensitivity()
    )
    passing = model.head.thresholds.passing
    passed = pd.Series([(own > passing).sum() for own in alarms], patients).sort_index()
    print(f"False alarms that pass: {passed.mean():.2f} a scan.", passed.to_dict())
    print(f"Cubes that pass: {(cubes.query('half == @options.half').score > passing).mean():.3f}")
    pairs = cubes.merge(pd.concat(marked), on="patient", suffixes=("", "_scan"))
    pairs = pairs.loc[
        (pairs.z_mm - pairs.z_mm_scan)
        .abs()
        .add((pairs.x_mm - pairs.x_mm_scan).abs())
        .groupby(pairs.name)
        .idxmin()
    ]
    print(
        pairs[["name", "diameter_mm", "diameter_mm_scan", "score", "in_scan"]].round(3).to_string(index=False)
    )
    if options.save:
        cubes.to_csv(options.save, sep="\t", index=False)
