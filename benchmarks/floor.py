"""A target's time beside its floor, and where the rest goes.

The floor is the processor time of the run's forward passes and searches, divided by the cores. One process
that did nothing else, and kept every core busy, would need that long. STUDY is a folder with a config, in
which the target has not run. `ingest` and the download of weights run first, and are timed apart.
"""

import argparse
import os
import re
import subprocess
import sys
import time
from collections.abc import Mapping
from pathlib import Path

import pandas as pd
from timing import hardware, timed

from lesionprobe.base.stopwatch import FORWARD, SEARCH


def run(study: Path, cores: int, *targets: str) -> float:
    command = [Path(sys.executable).with_name("lesionprobe"), "run", *targets, f"--cores={cores}"]
    # A thread that spins while it waits would count as work, and raise the floor.
    passive = os.environ | {"OMP_WAIT_POLICY": "passive"}
    return timed(subprocess.run, [*command, "--quiet=all"], cwd=study, env=passive, check=True)[0]


def read_seconds(line: str) -> dict[str, float]:
    return {work: float(value) for work, value in re.findall(r"([a-z][a-z ]*) ([\d.]+)", line)}


def floor_of(spent: Mapping[str, float], cores: int) -> float:
    return (spent[FORWARD] + spent[SEARCH]) / cores


def against(seconds: float, floor: float) -> str:
    return f"floor {floor:.0f} s, {seconds / floor:.2f} times the floor"


def seconds_by_rule(logs: Path, since: float) -> pd.DataFrame:
    jobs = []
    for path in logs.rglob("*.log"):
        line = path.read_text(encoding="utf-8").partition("processor seconds: ")[2]
        if line and path.stat().st_mtime > since:
            rule = path.relative_to(logs).parts[0].removesuffix(".log")
            jobs.append({"rule": rule, "jobs": 1, **read_seconds(line)})
    return pd.DataFrame(jobs).groupby("rule").sum()


def main(study: Path, target: str, cores: int) -> None:
    print(f"{hardware()}\nfetch and ingest: {run(study, cores, 'fetch', 'ingest'):.0f} s")
    since = time.time()
    seconds = run(study, cores, target)
    table = seconds_by_rule(study / "results/logs", since)
    table.loc["all"] = table.sum()
    idle = seconds * cores - table.loc["all"].drop("jobs").sum()
    print(f"Processor seconds:\n{table.round().astype(int)}\nSnakemake and idle cores: {idle:.0f}")
    print(f"{target}: {seconds:.0f} s, {against(seconds, floor_of(table.loc['all'], cores))}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", type=Path)
    parser.add_argument("target", help="such as localize, outline or detect")
    parser.add_argument("--cores", type=int, default=2)
    main(**vars(parser.parse_args()))
