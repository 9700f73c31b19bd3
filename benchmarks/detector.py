"""Time and memory of `lesionprobe detect` on a series of 300 slices, from DICOM to every export."""

import argparse
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pydicom
from timing import hardware, timed

SLICES = 300


def stretch(series: Path, folder: Path) -> None:
    """The same chest in 300 evenly spaced slices, each a copy of the nearest real one."""
    files = [own for own in map(pydicom.dcmread, series.rglob("*.dcm")) if own.Modality == "CT"]
    files.sort(key=lambda own: float(own.ImagePositionPatient[2]))
    heights = np.linspace(*(float(own.ImagePositionPatient[2]) for own in (files[0], files[-1])), SLICES)
    folder.mkdir()
    for number, height in enumerate(heights):
        own = files[number * len(files) // SLICES]
        own.ImagePositionPatient[2], own.SOPInstanceUID = round(height, 4), pydicom.uid.generate_uid()
        own.save_as(folder / f"{number}.dcm")


def main(series: Path, model: Path, scratch: Path) -> None:
    print(hardware())
    stretch(series, scratch / "ct")
    program = Path(sys.executable).with_name("lesionprobe")
    command = [program, "detect", scratch / "ct", "--model", model, "--out", scratch / "out"]
    seconds = timed(subprocess.run, command, check=True)[0]
    memory = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6
    print(f"{SLICES} slices: {seconds:.0f} s and {memory:.1f} GB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("series", type=Path, help="a folder with one whole axial chest CT")
    parser.add_argument("model", type=Path, help="a fitted detector")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        main(options.series, options.model, Path(name))
