"""The time to build the job graph, for 20,000 pictures and for `lidc-paper`, by dry runs.

A dry run stops at a checkpoint, so empty files stand in for what comes before each one.
"""

import argparse
import json
import re
import shutil
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from picture_cohort import snakemake, write_sheet
from timing import hardware, timed

from lesionprobe.archive.selection import select_series
from lesionprobe.evaluation.plan import plan_slices, write_plan
from lesionprobe.files.listing import series_key
from lesionprobe.files.tables import write_table
from lesionprobe.ingest.manifests import SeriesWork
from lesionprobe.project.config import resolve_config
from lesionprobe.project.layout import workflow_dir

PRESET = workflow_dir() / "configs" / "lidc-paper.yaml"


def touch(path: Path, text: str = "") -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def config_of(folder: Path) -> dict:
    with chdir(folder):
        return resolve_config(yaml.safe_load(Path("config.yaml").read_bytes()))


def pictures(folder: Path, count: int) -> pd.DataFrame:
    """The series of a sheet. Its files are there, since each is looked at, but they are empty."""
    write_sheet(folder, count)
    for number in range(count):
        touch(folder / f"pictures/{number}.png")
        touch(folder / f"pictures/{number}-mask.png")
    names = pd.Series(range(count)).astype(str)
    return pd.DataFrame({"patient": names, "series": names.map(series_key), "files": 1, "megabytes": 0.3})


def lidc(folder: Path) -> pd.DataFrame:
    """The series of the preset, as if they were downloaded."""
    folder.mkdir()
    shutil.copy(PRESET, folder / "config.yaml")
    cohort = config_of(folder)["cohort"]
    images = select_series(cohort["idc"], cohort["exclude"]).query("modality == 'CT'")
    for name in ["LICENCE.txt", *(images.uuid + ".json")]:
        touch(folder / "results/downloads" / name)
    return images.assign(series=images.series_uid.map(series_key))


def dry_run(folder: Path, target: str, reaching: str) -> str:
    """Print the time and the size of a target's graph, and return Snakemake's list of its jobs."""
    seconds, log = timed(snakemake, folder, target, "-n", "-c1")
    counts = dict(re.findall(r"^(\w+) +(\d+)$", log, re.M))
    if reaching not in counts:
        sys.exit(f"The dry run of {target} did not get as far as {reaching}.")
    print(f"  {target}: {int(counts['total']):,} jobs, built in {seconds:.1f} s")
    return log


def measure(folder: Path, images: pd.DataFrame, lesion_share: float) -> None:
    """The graph of `ingest` once the cohort is scanned, and of `all` once the slices are sampled."""
    results, config = folder / "results", config_of(folder)
    work = {
        row.series: SeriesWork(image="", mask="", megabytes=row.megabytes, largest_mb=0.5)
        for row in images.itertuples()
    }
    touch(results / "manifests/cohort.json")
    touch(results / "manifests/work.json", json.dumps(work))
    log = dry_run(folder, "ingest", "ingest_mask")

    for series in images.series:
        for name in (f"stores/{series}/image.zarr", f"stores/{series}/mask.zarr", f"overlays/{series}.png"):
            touch(results / name)
    for step in ("ingest_image", "ingest_mask"):
        for receipt in set(re.findall(rf"batches/{step}\.\w+\.json", log)):
            touch(results / receipt, "{}")
    touch(results / "manifests/anatomy.json", json.dumps({"name": "generic"}))
    for name in ("tables/series.tsv", "tables/slices.tsv", "tables/cohort.txt"):
        touch(results / name)
    slices = images[["patient", "series"]].loc[images.index.repeat(images.files)].reset_index(drop=True)
    lesions = np.random.default_rng(0).random(len(slices)) < lesion_share
    slices = slices.assign(slice_index=slices.groupby("series").cumcount(), lesion_voxels=lesions.astype(int))
    members = write_plan(plan_slices(slices, config["depth"], config["seeds"]), {}, results / "samples")
    write_table(members, results / "samples/index.tsv")
    dry_run(folder, "all", "score_blocks")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pictures", type=int, default=20_000)
    count = parser.parse_args().pictures
    print(hardware())
    with tempfile.TemporaryDirectory() as scratch:
        print(f"{count:,} pictures")
        measure(Path(scratch, "pictures"), pictures(Path(scratch, "pictures"), count), 0.5)
        print("lidc-paper")
        measure(Path(scratch, "lidc"), lidc(Path(scratch, "lidc")), 0.06)
