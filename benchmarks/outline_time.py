"""The time from a published cohort, as it was downloaded, to outlines for all its images."""

import argparse
import subprocess
import sys
import time
from pathlib import Path

from timing import hardware

from lesionprobe.files.tables import read_table


def main(preset: str, download: Path, workdir: Path) -> None:
    print(hardware())
    program, start = Path(sys.executable).with_name("lesionprobe"), time.perf_counter()
    subprocess.run([program, "init", workdir, "--preset", preset, "--cohort", download], check=True)
    subprocess.run([program, "run", "outline", "--cores", "2", "--quiet", "all"], cwd=workdir, check=True)
    outlined = (read_table(workdir / "results/tables/candidate_series.tsv").outline != "").sum()
    print(f"{outlined} series outlined in {time.perf_counter() - start:.0f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("preset", help="such as breast")
    parser.add_argument("download", type=Path)
    parser.add_argument("workdir", type=Path, help="a new folder, which `outlines.py` can use afterwards")
    options = parser.parse_args()
    main(options.preset, options.download, options.workdir)
