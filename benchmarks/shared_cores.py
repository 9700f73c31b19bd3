"""A target's time alone, and beside a second run of the same on the same cores.

CONFIG is a study's config, with absolute paths. Its weights must have been downloaded once.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from timing import hardware, timed


def seconds(config: Path, target: str) -> float:
    with tempfile.TemporaryDirectory() as study:
        shutil.copy(config, Path(study, "config.yaml"))
        command = [Path(sys.executable).with_name("lesionprobe"), "run", target]
        return timed(subprocess.run, command, cwd=study, check=True, capture_output=True)[0]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config", type=Path)
    parser.add_argument("target")
    options = parser.parse_args()
    print(hardware())
    alone = seconds(options.config, options.target)
    with ThreadPoolExecutor() as pool:
        shared = max(pool.map(seconds, [options.config] * 2, [options.target] * 2))
    print(f"{options.target}: {alone:.0f} s alone, {shared:.0f} s shared; {shared / alone:.2f} times")
