"""The time to fit a detector's probes and networks, in a working directory where `ingest` has run."""

import argparse
import resource
import subprocess
import sys
import time
from pathlib import Path

from timing import hardware


def main(workdir: Path) -> None:
    print(hardware())
    program, start = Path(sys.executable).with_name("lesionprobe"), time.perf_counter()
    options = ["--cores", "2", "--forcerun", "fit_first_probe", "--rerun-triggers", "mtime"]
    subprocess.run([program, "run", "results/detection/first_probe", *options], cwd=workdir, check=True)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6
    print(f"fitted in {time.perf_counter() - start:.0f} s, {peak:.1f} GB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workdir", type=Path)
    main(parser.parse_args().workdir)
