"""Runs that start as a user's do, without the tests' own server."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from workdir import Workdir

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="jobs are forked only on Linux")

WITNESS = """
import json, os, sys
import lesionprobe as lp
from lesionprobe.base.jobs import in_job, run_cache

if in_job():
    facts = {"forked": "timm" in sys.modules, "pid": os.getpid(), "cache": bool(run_cache())}
    facts |= {name: os.environ.get(name) for name in ("OMP_NUM_THREADS", "OMP_WAIT_POLICY")}
    print(json.dumps(facts), file=open("witnessed", "a"))

class Organ(lp.Generic):
    pass
"""
CONFIG = {"cohort": {"phantom": {"patients": 3, "slices": 6, "size": 64}, "anatomy": "witness:Organ"}}


def run(study, **variables):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("OMP_")}
    command = [
        Path(sys.executable).with_name("lesionprobe"),
        "run",
        "ingest",
        "results/manifests/anatomy.json",
    ]
    return subprocess.run(
        command, cwd=study.path, env=environment | variables, capture_output=True, text=True
    )


def test_each_job_is_a_fork_of_its_own_and_writes_what_a_new_process_does(tmp_path):
    tables = []
    for setting in "10":
        study = Workdir(tmp_path / setting, CONFIG)
        (study.path / "witness.py").write_text(WITNESS)
        (study.path / "threadpoolctl.py").write_text("raise SystemExit('a file of the study was imported')")
        done = run(study, LESIONPROBE_FORK=setting)
        assert done.returncode == 0, done.stderr
        jobs = list(map(json.loads, (study.path / "witnessed").read_text().splitlines()))
        assert len({job.pop("pid") for job in jobs}) == len(jobs) >= 2
        usual = {
            "forked": setting == "1",
            "cache": True,
            "OMP_NUM_THREADS": "1",
            "OMP_WAIT_POLICY": "passive",
        }
        assert jobs == [usual] * len(jobs)
        assert not (study.path / ".snakemake/lesionprobe-cache").exists()
        tables.append((study.path / "results/tables/slices.tsv").read_bytes())
    assert tables[0] == tables[1]


def test_a_mistake_in_a_forked_job_fails_the_run_with_its_message(tmp_path):
    (tmp_path / "empty").mkdir()
    done = run(Workdir(tmp_path, {"cohort": {"source": "folder", "path": "empty"}}))
    assert done.returncode == 1
    assert "The step check_cohort failed" in done.stderr and "CalledProcessError" not in done.stderr
    assert "\nlesionprobe: " in done.stderr
    assert "Traceback" not in done.stderr
