"""The time to build the job graph, for 20,000 pictures and for `lidc-paper`, by dry runs.

A dry run stops at a checkpoint, so empty files stand in for what comes before each one.
"""

import json
import re
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from timing import hardware

from lesionprobe.archive.selection import select_series
from lesionprobe.evaluation.plan import plan_slices, write_plan
from lesionprobe.files.listing import series_key
from lesionprobe.files.tables import write_table
from lesionprobe.project.config import resolve_config
from lesionprobe.project.layout import workflow_dir

PRESET = workflow_dir() / "configs" / "lidc-paper.yaml"


def touch(path: Path, text: str = "") -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def stand_in(results: Path) -> int:
    """Empty files for all that precedes the last checkpoint, in order of time.

    Returns the jobs they replace.
    """
    config = resolve_config(yaml.safe_load(PRESET.read_bytes()))
    images = select_series(config["cohort"]["idc"], config["cohort"]["exclude"]).query("modality == 'CT'")
    images = images.assign(series=images.series_uid.map(series_key))
    for name in ["LICENCE.txt", *(images.uuid + ".json")]:
        touch(results / "downloads" / name)
    touch(results / "manifests/cohort.json", json.dumps({"series": images[["series"]].to_dict("records")}))
    for kind in ("image", "mask"):
        for key in images.series:
            touch(results / f"manifests/{key}.{kind}.json")
            touch(results / f"stores/{key}/{kind}.zarr/.snakemake_timestamp")
    for name in ("series.tsv", "slices.tsv", "cohort.txt"):
        touch(results / "tables" / name)
    slices = images[["patient", "series"]].loc[images.index.repeat(images.files)].reset_index(drop=True)
    lesions = np.random.default_rng(0).random(len(slices)) < 0.06
    slices = slices.assign(slice_index=slices.groupby("series").cumcount(), lesion_voxels=lesions.astype(int))
    members = write_plan(plan_slices(slices, config["depth"], config["seeds"]), {}, results / "samples")
    write_table(members, results / "samples/index.tsv")
    return 3 * len(images) + 5


def main(folder: Path) -> None:
    print(hardware())
    replaced = stand_in(folder / "results")
    command = [
        sys.executable,
        "-m",
        "snakemake",
        "-n",
        "-c1",
        "-s",
        workflow_dir() / "Snakefile",
        "-d",
        folder,
    ]
    start = time.perf_counter()
    done = subprocess.run([*command, "--configfile", PRESET], capture_output=True, text=True, check=True)
    seconds = time.perf_counter() - start
    counts = pd.Series(dict(re.findall(r"^(\w+) +(\d+)$", done.stdout + done.stderr, re.M))).astype(int)
    if "score_blocks" not in counts:
        sys.exit("The dry run did not get past the checkpoints.")
    print(
        f"{replaced + counts['total']} jobs, {counts['total']} of them after the checkpoints; built in "
        f"{seconds:.0f} s"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
