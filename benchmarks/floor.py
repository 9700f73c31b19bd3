"""A target's time and memory, beside its floor: the time of its forward passes and searches alone.

STUDY is a folder with a config and no results. The run is `lesionprobe run TARGET`, with the weights already
downloaded. `floor_calls.py` notes each forward pass and search in it. This process then repeats a sample of
them on all cores. A call that the run made twice counts once.
"""

import argparse
import json
import os
import pickle
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil
from timing import hardware, timed

PROGRAM = """
from lesionprobe.cli import main
from lesionprobe.project.forked_jobs import PRELOADED
PRELOADED.append("floor_calls")
main()
"""


def run(study: Path, target: str, calls: str) -> tuple[float, float]:
    """Its seconds, and the GB of its largest job."""
    path = os.pathsep.join(filter(None, [str(Path(__file__).resolve().parent), os.environ.get("PYTHONPATH")]))
    command, start, most = [sys.executable, "-Pc", PROGRAM, "run", target, "-q"], time.perf_counter(), 0
    process = psutil.Popen(command, cwd=study, env=os.environ | {"PYTHONPATH": path, "FLOOR_CALLS": calls})
    while True:
        with suppress(psutil.TimeoutExpired):
            if process.wait(1):
                raise subprocess.CalledProcessError(process.returncode, command)
            return time.perf_counter() - start, most / 1e9
        with suppress(psutil.Error):
            most = max(most, *(one.memory_info().rss for one in process.children(recursive=True)), 0)


def floors(calls: Path) -> dict[str, tuple[int, int, float]]:
    """For each kind of call: how many the run made, how many of them differ, and the seconds of those."""
    import torch
    from floor_calls import repeat

    from lesionprobe.base.allocator import keep_freed_memory
    from lesionprobe.base.workers import worker_count, workers

    @cache
    def built(recipe: bytes) -> object:
        make, arguments, keywords = pickle.loads(recipe)
        return make(*arguments, **keywords)

    keep_freed_memory()
    made, distinct, samples = Counter(), defaultdict(set), defaultdict(list)
    for kind, shape, digests, sample in map(json.loads, (calls / "calls").read_text().splitlines()):
        made[kind] += len(digests)
        distinct[kind, shape].update(digests)
        samples[kind, shape] += [(sample, len(digests))] * bool(sample)
    counts, seconds, copies = Counter(), Counter(), worker_count()
    with workers() as pool:
        for (kind, shape), own in samples.items():
            times = []
            for sample, size in own:
                recipe, arguments = pickle.loads((calls / sample).read_bytes())
                once = torch.inference_mode()(repeat(kind, recipe and built(recipe), arguments))
                if recipe and not times:
                    once()
                times.append(timed(list, pool.map(lambda call: call(), [once] * copies))[0] / copies / size)
            counts[kind] += len(distinct[kind, shape])
            seconds[kind] += len(distinct[kind, shape]) * sum(times) / len(times)
    return {kind: (made[kind], counts[kind], seconds[kind]) for kind in made}


def main(study: Path, target: str) -> None:
    print(hardware())
    with tempfile.TemporaryDirectory() as calls:
        seconds, memory = run(study, target, calls)
        jobs = Counter()
        for rule, own in map(json.loads, Path(calls, "jobs").read_text().splitlines()):
            jobs[rule] += own
        print(
            "Jobs, some side by side:", ", ".join(f"{rule} {own:.0f} s" for rule, own in jobs.most_common(16))
        )
        os.chdir(study)
        found = floors(Path(calls))
    for kind, (made, distinct, own) in found.items():
        print(f"{kind}: {made} made, {distinct} distinct, {own:.0f} s")
    floor = sum(own for _, _, own in found.values())
    print(f"{target}: {seconds:.0f} s and {memory:.1f} GB; floor {floor:.0f} s; {seconds / floor:.2f} times")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", type=Path)
    parser.add_argument("target", help="such as localize, outline or detect")
    main(**vars(parser.parse_args()))
