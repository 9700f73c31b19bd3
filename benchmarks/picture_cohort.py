"""A synthetic cohort of pictures the size of ultrasound images, and the workflow to run on it."""

import subprocess
import sys
from pathlib import Path

import numpy as np
from PIL import Image

from lesionprobe.project.layout import workflow_dir


def write_sheet(folder: Path, count: int) -> None:
    """The sheet and the config. Each patient has one picture and one mask."""
    (folder / "pictures").mkdir(parents=True)
    lines = [f"{number},pictures/{number}.png,pictures/{number}-mask.png" for number in range(count)]
    (folder / "cohort.csv").write_text("\n".join(["patient,image,mask", *lines]))
    (folder / "config.yaml").write_text("cohort: {source: sheet, path: cohort.csv}")


def write_pictures(folder: Path, count: int) -> None:
    """Speckle with a dark ellipse, of about 500 × 600 pixels. RGBA is slower to read than grey."""
    write_sheet(folder, count)
    rng = np.random.default_rng(0)
    for number in range(count):
        rows, columns = rng.integers((450, 540), (550, 660)).tolist()
        down, right = np.ogrid[:rows, :columns]
        row, column, radius = rng.uniform((150, 150, 20), (350, 450, 90))
        lesion = (down - row) ** 2 + ((right - column) / 1.5) ** 2 < radius**2
        grain = Image.fromarray(rng.rayleigh(60, (rows // 2, columns // 4)).clip(0, 255).astype(np.uint8))
        speckle = np.asarray(grain.resize((columns, rows), Image.Resampling.BICUBIC))
        for name, values in ((number, np.where(lesion, speckle // 3, speckle)), (f"{number}-mask", lesion)):
            Image.fromarray(values).convert("RGBA").save(folder / f"pictures/{name}.png", compress_level=1)


def snakemake(folder: Path, *arguments: str) -> str:
    """Run the workflow in a folder, and return what it printed."""
    command = [
        sys.executable,
        "-m",
        "snakemake",
        *arguments,
        "-s",
        workflow_dir() / "Snakefile",
        "-d",
        folder,
    ]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode:
        sys.exit(done.stdout)
    return done.stdout
